#include "dialects/tf/functions.h"

#include <algorithm>
#include <unordered_map>

#include "dialects/tf/file_state.h"
#include "dialects/tf/record_reader.h"
#include "dialects/tf/signature.h"
#include "dialects/tf/tf.h"
#include "dialects/tf/wire.h"
#include "ir/succession.h"
#include "support/error.h"
#include "support/text.h"
#include "support/text_map.h"

namespace regraft::tf {
namespace {

constexpr int kDeepestCalls = 100;

/// Inlining may add this many nodes and values beyond one for each byte of the file.
constexpr size_t kSpareGrowth = 1U << 18U;

/// Nested calls would otherwise have names of quadratic length.
constexpr size_t kLongestPrefix = 200;

/// One copy of a function's body, in front of its call.
class Instance {
 public:
  Instance(Node& call, std::string_view function, const FileState& state, size_t& room)
      : call_(call), graph_(call.graph()), function_(function), room_(room) {
    const auto parameters = repeated_field(signature(), function_def::kParameter);
    if (parameters.size() != call.operand_count()) fail("it takes {} arguments", parameters.size());
    for (size_t i = 0; i < parameters.size(); ++i) {
      arguments_.insert(bytes_field(parameters[i], function_def::kName), call.operand(i));
    }
    std::vector<NodeDef> defs;
    for (const std::string_view record : repeated_field(function, function_def::kNode)) {
      define(defs.emplace_back(read_node_def(record, state.file)));
    }
    for (size_t i = 0; i < defs.size(); ++i) connect(*nodes_[i], defs[i].inputs);
  }

  const std::vector<Node*>& nodes() const { return nodes_; }

  /// Puts a node that passes the body's results on in the call's place, and returns it.
  Node& replace_call() {
    TextMap<std::string_view> returned;
    for (const std::string_view entry : repeated_field(function_, function_def::kReturned)) {
      returned.insert(bytes_field(entry, node_def::kKey), bytes_field(entry, node_def::kValue));
    }
    std::vector<Value*> results;
    for (const std::string_view result : repeated_field(signature(), function_def::kResult)) {
      results.push_back(&value(*returned.insert(bytes_field(result, function_def::kName)).first));
    }
    if (results.size() != call_.results().size()) fail("it has {} results", results.size());
    Node& end = graph_.make_node(*dialect().find_op(results.empty() ? "NoOp" : "IdentityN"), results, results.size());
    end.name = call_.name;
    graph_.insert_before(call_, end);
    for (Node* awaited : call_.control_inputs()) end.add_control_input(*awaited);
    for (const std::string_view entry : repeated_field(function_, function_def::kAwaited)) {
      end.add_control_input(node(bytes_field(entry, node_def::kValue)));
    }
    for (Value* old : call_.results()) succeed(*old, *end.result(old->result_index()));
    graph_.erase(call_);
    return end;
  }

 private:
  std::string_view signature() const { return bytes_field(function_, function_def::kSignature); }

  void define(NodeDef& def) {
    Node& node = graph_.make_node(*def.op, {}, 0);
    node.name = graph_.model().keep(fmt::format("{}/{}", call_.name.substr(0, kLongestPrefix), def.name));
    node.attributes = std::move(def.attributes);
    add_results(node, 1, room_);
    const size_t cost = 1 + def.inputs.size() + def.name.size() / kLongestPrefix;
    if (cost > room_) fail("the calls expand to too many nodes");
    room_ -= cost;
    graph_.insert_before(call_, node);
    by_name_.insert(def.name, nodes_.emplace_back(&node));
  }

  void connect(Node& user, const std::vector<std::string_view>& inputs) const {
    std::vector<Value*> operands;
    for (const std::string_view input : inputs) {
      if (!input.starts_with('^')) {
        operands.push_back(&value(input));
      } else if (arguments_.find(input.substr(1)) == nullptr) {
        user.add_control_input(node(input.substr(1)));
      }
    }
    user.set_operands(operands);
    if (user.op().effect == Effect::kPure || user.op().effect == Effect::kRandom) return;
    for (Node* awaited : call_.control_inputs()) user.add_control_input(*awaited);
  }

  Node& node(std::string_view name) const {
    if (Node* const* found = by_name_.find(name)) return **found;
    fail("it has no node '{}'", printable(name));
  }

  /// From an argument's name, or from "node:result:index".
  Value& value(std::string_view name) const {
    if (Value* const* argument = arguments_.find(name); argument != nullptr && *argument != nullptr) return **argument;
    const auto [path, index] = Endpoint::parse(name);
    const size_t colon = std::min(path.find(':'), path.size());
    const Node& producer = node(path.substr(0, colon));
    const std::optional<int64_t> first = first_port(producer, path.substr(std::min(colon + 1, path.size())));
    Value* result = first && index >= 0 ? producer.result(*first + index) : nullptr;
    if (result == nullptr) fail("it has no value '{}'", printable(name));
    return *result;
  }

  Node& call_;
  Graph& graph_;
  std::string_view function_;
  size_t& room_;
  std::vector<Node*> nodes_;
  TextMap<Value*> arguments_;
  TextMap<Node*> by_name_;
};

/// Empty unless the node is a call.
std::string_view callee_of(const Node& node) {
  if (node.op().name != "PartitionedCall" && node.op().name != "StatefulPartitionedCall") return {};
  const auto callee = std::ranges::find(node.attributes, "f", &Attribute::name);
  if (callee == node.attributes.end()) return {};
  const std::string_view value = bytes_field(callee->source, node_def::kValue);
  return bytes_field(bytes_field(value, bytes_key(attr_value::kFunction)), function_def::kName);
}

TextMap<std::string_view> library_of(const FileState& state) {
  TextMap<std::string_view> library;
  for (const std::string_view function :
       repeated_field(bytes_field(state.contents, graph_def::kLibrary), graph_def::kFunction)) {
    library.insert(bytes_field(bytes_field(function, function_def::kSignature), function_def::kName), function);
  }
  return library;
}

void redirect_control_edges(Graph& graph, const std::unordered_map<const Node*, Node*>& heirs) {
  for (Node& node : graph) {
    const std::vector<Node*> awaited(node.control_inputs().begin(), node.control_inputs().end());
    node.clear_control_inputs();
    for (Node* input : awaited) node.add_control_input(heirs.contains(input) ? *heirs.at(input) : *input);
  }
}

void inline_library(Graph& graph, const FileState& state) {
  const TextMap<std::string_view> library = library_of(state);
  size_t room = state.contents.size() + kSpareGrowth;
  std::vector<std::pair<Node*, int>> pending;
  for (Node& node : graph) pending.emplace_back(&node, 0);
  std::unordered_map<const Node*, Node*> heirs;
  while (!pending.empty()) {
    const auto [call, depth] = pending.back();
    pending.pop_back();
    const std::string_view name = callee_of(*call);
    const std::string_view* function = name.empty() ? nullptr : library.find(name);
    if (function == nullptr) continue;
    try {
      if (depth == kDeepestCalls) fail("its calls are nested more than {} deep", kDeepestCalls);
      Instance instance(*call, *function, state, room);
      heirs[call] = &instance.replace_call();
      for (Node* node : instance.nodes()) pending.emplace_back(node, depth + 1);
    } catch (const Error& error) {
      fail("the function '{}': {}", printable(name), error.what());
    }
  }
  if (!heirs.empty()) redirect_control_edges(graph, heirs);
}

}  // namespace

void inline_calls(Model& model) {
  const auto* state = dynamic_cast<const FileState*>(model.format_state.get());
  try {
    if (state != nullptr) inline_library(model.graph(), *state);
  } catch (const protozero::exception&) {
    fail("its function library is damaged");
  }
}

}  // namespace regraft::tf
