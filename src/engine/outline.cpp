#include "engine/outline.h"

#include <algorithm>
#include <set>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "engine/observer.h"
#include "ir/clone.h"
#include "ir/composite.h"
#include "ir/dialect.h"

namespace regraft {
namespace {

void visit_reads(Node& user, const Node& within, FunctionRef<void(Use)> visit) {
  for (uint32_t i = 0; i < user.operands().size(); ++i) {
    if (user.operand(i) == nullptr) continue;
    Node* owner = user.operand(i)->graph().owner();
    if (&user == &within || owner == nullptr || enclosing_node(*owner, within.graph()) != &within) visit({&user, i});
  }
  for (const Graph* body : user.bodies()) {
    for (Node& inner : *body) visit_reads(inner, within, visit);
    visit_reads(body->sink(), within, visit);
  }
}

bool is_immediate(const Node& node, size_t operand) {
  return node.op().dialect != nullptr && node.op().dialect->is_immediate(node, operand);
}

bool has_quantized_types(const Fragment& fragment) {
  const auto is_quantized = [](const Value* value) { return value != nullptr && value->type.quantization; };
  return std::ranges::any_of(fragment.nodes, [&](const Node* node) {
    return std::ranges::any_of(node->operands(), is_quantized) || std::ranges::any_of(node->results(), is_quantized);
  });
}

/// Bytes that are the same for two fragments only if one function serves both.
class Signature {
 public:
  explicit Signature(const Fragment& fragment) : is_comparable_(!has_quantized_types(fragment)) {
    add(fragment.op);
    add(&fragment.nodes[0]->graph().outermost());
    add(fragment.attributes.size());
    for (const Attribute& attribute : fragment.attributes) add(attribute.name);
    add(fragment.inputs.size());
    for (const Value* input : fragment.inputs) numbers_.emplace(input, numbers_.size() + 2);
    add(fragment.nodes.size());
    for (const Node* node : fragment.nodes) add_node(*node);
    for (const Value* output : fragment.outputs) add(numbers_.at(output));
  }

  /// Empty if the fragment holds something that is too large to compare, or cannot be.
  std::string take() { return is_comparable_ ? std::move(bytes_) : std::string(); }

 private:
  void add_node(const Node& node) {
    add(&node.op());
    add(node.callee);
    add(node.view);
    add(node.operands().size());
    for (size_t i = 0; i < node.operands().size(); ++i) {
      const auto found = numbers_.find(node.operand(i));
      const bool is_embedded = node.operand(i) != nullptr && (found == numbers_.end() || is_immediate(node, i));
      add(is_embedded ? size_t{1} : (found != numbers_.end() ? found->second : 0));
      if (is_embedded) add(node.operand(i)->constant);
    }
    add(node.attributes.size());
    for (const Attribute& attribute : node.attributes) {
      add(attribute.name);
      add(attribute.value.index());
      std::visit([this](const auto& value) { add(value); }, attribute.value);
    }
    add(node.results().size());
    for (const Value* result : node.results()) {
      add(result != nullptr);
      if (result != nullptr) numbers_.emplace(result, numbers_.size() + 2);
    }
  }

  void add(const std::string& text) {
    add(text.size());
    bytes_ += text;
  }

  void add(const Tensor& tensor) {
    is_comparable_ &= tensor.dtype() != DType::kString && tensor.byte_size() <= kLargestCopiedConstant;
    if (!is_comparable_) return;
    add(tensor.dtype());
    add(tensor.extents());
    const Tensor loaded = tensor.loaded();
    bytes_.append(reinterpret_cast<const char*>(loaded.bytes().data()), loaded.bytes().size());
  }

  template <typename T>
  void add(const std::vector<T>& items) {
    add(items.size());
    for (const T& item : items) add(item);
  }

  template <typename T>
  void add(const T& item) {
    if constexpr (std::is_pointer_v<T>) {
      add(reinterpret_cast<uintptr_t>(item));
    } else if constexpr (std::is_scalar_v<T>) {
      bytes_.append(reinterpret_cast<const char*>(&item), sizeof item);
    } else {
      is_comparable_ = false;
    }
  }

  bool is_comparable_;
  std::string bytes_;

  /// From 2 up: 0 stands for an omitted operand and 1 for a constant.
  std::unordered_map<const Value*, size_t> numbers_;
};

/// Copies a fragment into an empty graph.
class BodyBuilder {
 public:
  BodyBuilder(const Fragment& fragment, Graph& body)
      : fragment_(fragment), body_(body), keeps_types_(has_quantized_types(fragment)) {}

  void build() {
    for (const Value* input : fragment_.inputs) twins_[input] = &mirror(*input, body_.add_input({}, {}));
    for (Node* node : fragment_.nodes) {
      // Erasing the node needs its bodies, and only an observer needs its other attributes.
      const bool moves = node->bodies().empty() && !is_observed();
      Node& twin = copy(*node, moves ? std::exchange(node->attributes, {}) : node->attributes);
      for (const Value* result : node->results()) {
        if (result != nullptr) twins_[result] = twin.result(result->result_index());
      }
    }
    for (const Value* output : fragment_.outputs) body_.add_output(*twins_.at(output));
    import(body_.model().dialect);
    body_.for_each_node([this](const Node& node) { import(node.op().domain); });
    body_.sort();
  }

 private:
  void import(std::string_view domain) {
    const std::optional<int64_t> version = fragment_.nodes[0]->graph().opset(domain);
    if (version && !body_.opset(domain)) body_.opsets.push_back({domain, *version});
  }

  Value& mirror(const Value& value, Value& twin) const {
    twin.name = value.name;
    if (keeps_types_) {
      twin.type = value.type;
      twin.declared = value.declared;
    }
    return twin;
  }

  Node& copy(const Node& node, std::vector<Attribute> attributes) {
    Node& twin = clone_bare_node(node, body_);
    twin.set_operands(node.operands());
    twin.attributes = std::move(attributes);
    for (const Value* result : node.results()) {
      if (result != nullptr) {
        mirror(*result, twin.add_result());
      } else {
        twin.add_omitted_result();
      }
    }
    for (Attribute& attribute : twin.attributes) {
      if (Graph** inner = std::get_if<Graph*>(&attribute.value)) {
        const Graph& original = **inner;
        *inner = &body_.model().new_graph(&twin);
        clone_graph(original, **inner);
      }
    }
    for_each_read(twin, [this](Use use) {
      const Value& value = *use.node->operand(use.operand);
      const auto found = twins_.find(&value);
      // The version decides what is immediate.
      import(use.node->op().domain);
      const bool is_embedded = found == twins_.end() || is_immediate(*use.node, use.operand);
      use.node->set_operand(use.operand, is_embedded ? &embed(value) : found->second);
    });
    body_.append(twin);
    return twin;
  }

  /// A node that stores a constant is copied as it is, since its form may be much smaller than the elements.
  Value& embed(const Value& constant) {
    Value*& twin = constants_[&constant];
    if (twin != nullptr) return *twin;
    if (constant.producer() != nullptr && is_stored_constant(constant)) {
      twin = copy(*constant.producer(), constant.producer()->attributes).result(constant.result_index());
      static_cast<Facts&>(*twin) = constant;
    } else {
      twin = &mirror(constant, body_.add_constant(constant.constant));
    }
    return *twin;
  }

  const Fragment& fragment_;
  Graph& body_;
  bool keeps_types_;
  std::unordered_map<const Value*, Value*> twins_;
  std::unordered_map<const Value*, Value*> constants_;
};

/// Adds functions to a model, under overloads that are free.
class Library {
 public:
  explicit Library(Model& model) : model_(model) {
    for (const Function& function : model.functions) taken_.emplace(function.op, function.overload);
    // A custom operator of the same name must not come to call a function.
    for (const Graph* graph : model.outermost_graphs()) {
      graph->for_each_node([this](const Node& node) {
        if (node.op().dialect == nullptr && node.callee == nullptr) taken_.emplace(&node.op(), "");
      });
    }
  }

  const Function& function_for(const Fragment& fragment) {
    std::string signature = is_shared(fragment) ? Signature(fragment).take() : std::string();
    if (signature.empty()) return define(fragment);
    const Function*& function = shared_[std::move(signature)];
    if (function == nullptr) function = &define(fragment);
    return *function;
  }

 private:
  /// Each region has a name of its own, so comparing them would only cost time.
  static bool is_shared(const Fragment& fragment) {
    return std::ranges::count(fragment.attributes, kPatternAttribute, &Attribute::name) > 0 &&
           std::ranges::all_of(fragment.nodes, [](const Node* node) { return node->bodies().empty(); });
  }

  const Function& define(const Fragment& fragment) {
    Function& function = model_.functions.emplace_back();
    function.op = fragment.op;
    function.overload = free_overload(*fragment.op);
    function.body = &model_.new_graph(nullptr);
    for (const Attribute& attribute : fragment.attributes) function.parameters.push_back(model_.keep(attribute.name));
    BodyBuilder(fragment, *function.body).build();
    return function;
  }

  std::string_view free_overload(const Op& op) {
    while (true) {
      const uint64_t number = next_overloads_[&op]++;
      const std::string_view overload = number == 0 ? "" : model_.keep(std::to_string(number));
      if (!taken_.contains({&op, overload})) return overload;
    }
  }

  Model& model_;
  std::set<std::pair<const Op*, std::string_view>> taken_;
  std::unordered_map<const Op*, uint64_t> next_overloads_;
  std::unordered_map<std::string, const Function*> shared_;
};

Node& add_call(Fragment& fragment, const Function& function) {
  Node& last = *fragment.nodes.back();
  Node& call = last.graph().make_node(*fragment.op, fragment.inputs, fragment.outputs.size());
  call.name = fragment.name;
  call.attributes = std::move(fragment.attributes);
  call.callee = &function;
  call.is_new = true;
  for (Value* result : call.results()) {
    const Value& old = *fragment.outputs[result->result_index()];
    result->type = old.type;
    result->elements = old.contents();
    result->name = old.name;
    result->declared = old.declared;
    result->declaration_source = old.declaration_source;
    result->is_protected = old.is_protected;
  }
  last.graph().insert_before(last, call);
  return call;
}

void release(Value& constant) {
  if (constant.is_erased() || constant.is_protected || !constant.uses().empty()) return;
  if (constant.producer() == nullptr) {
    constant.graph().erase_constant(constant);
  } else if (constant.producer()->results().size() == 1) {
    constant.graph().erase(*constant.producer());
  }
}

}  // namespace

void for_each_read(Node& node, FunctionRef<void(Use)> visit) { visit_reads(node, node, visit); }

Node* enclosing_node(Node& node, const Graph& graph) {
  Node* around = &node;
  while (around != nullptr && &around->graph() != &graph) around = around->graph().owner();
  return around;
}

void for_each_host_graph(Model& model, FunctionRef<void(Graph&)> visit, FunctionRef<bool(const Node&)> is_closed) {
  std::vector<Graph*> graphs{&model.graph()};
  std::unordered_set<const Function*> seen;
  const auto is_typed = [](const Value* input) { return input->type.is_tensor(); };
  for (const Function& function : model.functions) {
    if (is_composite(&function) || is_region(&function) || !std::ranges::all_of(function.body->inputs(), is_typed))
      continue;
    graphs.push_back(function.body);
    seen.insert(&function);
  }
  for (size_t i = 0; i < graphs.size(); ++i) {
    visit(*graphs[i]);
    for (const Node& node : *graphs[i]) {
      if (is_closed(node) || is_composite(node.callee) || is_region(node.callee)) continue;
      for (Graph* body : node.bodies()) graphs.push_back(body);
      if (node.callee != nullptr && seen.insert(node.callee).second) graphs.push_back(node.callee->body);
    }
  }
}

std::vector<Node*> outline(Model& model, std::span<Fragment> fragments) {
  Library library(model);
  std::vector<Node*> calls;
  calls.reserve(fragments.size());
  // One fragment's inputs are another's outputs, so nothing is replaced until all calls are made.
  for (Fragment& fragment : fragments) calls.push_back(&add_call(fragment, library.function_for(fragment)));

  std::vector<Value*> constants;
  std::set<Graph*> unsorted;
  for (size_t i = 0; i < fragments.size(); ++i) {
    announce("outline", fragments[i].nodes, {&calls[i], 1}, fragments[i].outputs, calls[i]->results());
    for (Node* node : fragments[i].nodes) {
      for_each_read(*node, [&constants](Use use) {
        if (Value* value = use.node->operand(use.operand); is_stored_constant(*value)) constants.push_back(value);
      });
      node->graph().erase(*node);
    }
    for (Value* result : calls[i]->results()) fragments[i].outputs[result->result_index()]->replace_uses_with(*result);
    // The call stands where the last node did, which is too late for what reads an earlier one.
    const auto is_last = [&](const Value* output) { return output->producer() == fragments[i].nodes.back(); };
    if (!std::ranges::all_of(fragments[i].outputs, is_last)) unsorted.insert(&calls[i]->graph().outermost());
  }
  for (Value* constant : constants) release(*constant);
  for (Graph* graph : unsorted) graph->sort();
  return calls;
}

}  // namespace regraft
