#include "diff/flat_graph.h"

#include <fmt/core.h>

#include <algorithm>

#include "ir/dialect.h"
#include "ir/text/spelling.h"
#include "support/hash.h"
#include "support/text.h"

namespace regraft::diff {
namespace {

constexpr uint32_t kFirstBodySlot = 1U << 30U;
constexpr uint32_t kControlSlot = 1U << 31U;
constexpr int64_t kMostElementsShown = 8;
constexpr size_t kLongestText = 120;

/// A larger splat is not expanded just to be compared.
constexpr uint64_t kLargestSplat = uint64_t{1} << 24U;

Detail detail_of(std::string key, std::string_view text, uint64_t seed = 0) {
  return {std::move(key), printable(text.substr(0, kLongestText)) + (text.size() > kLongestText ? "..." : ""),
          hash_text(text, seed)};
}

uint64_t hash_elements(const Tensor& tensor) {
  if (tensor.is_splat() && tensor.byte_size() > kLargestSplat && bit_width(tensor.dtype()) <= 64) return tensor.code(0);
  const Tensor loaded = tensor.loaded();
  if (tensor.dtype() != DType::kString) return hash_bytes(loaded.bytes());
  uint64_t hash = 0;
  for (const std::string& element : loaded.strings()) hash = hash_text(element, hash);
  return hash;
}

Detail tensor_detail(std::string key, const Tensor& tensor, const std::shared_ptr<const Quantization>& quantization) {
  if (tensor.size() <= kMostElementsShown) return detail_of(std::move(key), text::spell_constant(tensor, quantization));
  Type type = tensor.type();
  type.quantization = quantization;
  return detail_of(std::move(key), to_string(type), hash_elements(tensor));
}

bool has_default_value(const Node& node, const Attribute& attribute) {
  if (node.op().dialect == nullptr || node.view == Node::View::kOpaque) return false;
  const std::optional<AttributeValue> usual = node.op().dialect->default_attribute(node, attribute.name);
  return usual && identical(*usual, attribute.value);
}

Detail attribute_detail(const Attribute& attribute) {
  const AttributeValue& value = attribute.value;
  if (const auto* tensor = std::get_if<Tensor>(&value)) return tensor_detail(attribute.name, *tensor, nullptr);
  if (const auto* body = std::get_if<Graph*>(&value)) {
    return detail_of(attribute.name,
                     fmt::format("graph, {} in, {} out", (*body)->inputs().size(), (*body)->outputs().size()));
  }
  if (kind_of(value) == AttributeKind::kOpaque) return detail_of(attribute.name, "opaque", hash_text(attribute.source));
  return detail_of(attribute.name, text::spell_attribute(value));
}

bool is_stored(const Value& value) {
  return value.constant && (value.producer() == nullptr || value.producer()->op().has(Op::kLiteral));
}

class Flattener {
 public:
  explicit Flattener(const Model& model)
      : model_(model),
        of_value_(model.value_id_limit(), kNone),
        of_node_(model.node_id_limit(), kNone),
        constants_(model.value_id_limit()) {}

  FlatGraph run() && {
    add_graph(model_.graph(), "", "");
    for (const Function& function : model_.functions) {
      const std::string name = function_name(function);
      // A function has no vertex of its own, so its outputs carry its defaults.
      for (const Index output : add_graph(*function.body, name, name))
        std::ranges::transform(function.defaults, std::back_inserter(graph_[output].details), attribute_detail);
    }
    for (const auto& [user, slot, value] : reads_) connect(of_value_[value->id()], value->result_index(), user, slot);
    for (Index user = 0; user < graph_.size(); ++user) {
      if (graph_[user].node == nullptr) continue;
      for (const Node* first : graph_[user].node->control_inputs())
        connect(of_node_[first->id()], 0, user, kControlSlot);
    }
    for (Vertex& vertex : graph_) seal(vertex);
    return std::move(graph_);
  }

 private:
  struct Read {
    Index user;
    uint32_t slot;
    const Value* value;
  };

  std::string function_name(const Function& function) const {
    return fmt::format("{}{}{}", function.op->qualified_name(model_.dialect), function.overload.empty() ? "" : ":",
                       function.overload);
  }

  Index add(Vertex vertex) {
    graph_.push_back(std::move(vertex));
    return static_cast<Index>(graph_.size() - 1);
  }

  /// `role` says what the graph is for, without the name of a node. Returns the vertices of its outputs.
  std::vector<Index> add_graph(const Graph& graph, const std::string& inside, std::string_view role) {
    const bool is_main = &graph == &model_.graph();
    const auto add_end = [&](std::string_view op, const Value& value, size_t position) {
      Vertex end{.is_interface = is_main, .op = std::string(op), .name = value.name, .type = to_string(value.type)};
      end.inside = inside;
      end.kind = hash_text(op, is_main ? 0 : hash_word(position, hash_text(role)));
      if (is_main) end.details.push_back(detail_of("name", value.name));
      return add(std::move(end));
    };
    for (size_t i = 0; i < graph.inputs().size(); ++i) {
      const Value& input = *graph.inputs()[i];
      if (!is_main && input.uses().empty()) continue;
      of_value_[input.id()] = add_end(kInput, input, i);
      std::vector<Detail>& details = graph_.back().details;
      if (is_main) details.push_back(detail_of("type", to_string(input.declared ? *input.declared : input.type)));
      if (input.default_value) details.push_back(tensor_detail("default", input.default_value, nullptr));
    }
    for (const Node& node : graph) {
      if (node.result() == nullptr || !is_stored(*node.result()) || node.has_control_edges()) add_node(node, inside);
    }
    std::vector<Index> outputs;
    for (const Value* output : graph.outputs()) {
      outputs.push_back(add_end(kOutput, *output, outputs.size()));
      read(outputs.back(), 0, *output);
    }
    return outputs;
  }

  void add_node(const Node& node, const std::string& inside) {
    Vertex vertex{.node = &node, .name = label(node), .inside = inside};
    vertex.op = node.callee != nullptr ? function_name(*node.callee) : operator_name(node);
    vertex.kind = hash_text(vertex.op, hash_text(node.op().domain));
    if (node.view == Node::View::kOldMeaning)
      vertex.details.push_back(detail_of("version", std::to_string(node.version)));
    std::vector<std::pair<std::string_view, const Graph*>> bodies;
    for (const Attribute& attribute : node.attributes) {
      if (!has_default_value(node, attribute)) vertex.details.push_back(attribute_detail(attribute));
      if (const auto* body = std::get_if<Graph*>(&attribute.value)) bodies.emplace_back(attribute.name, *body);
    }
    std::ranges::sort(bodies);
    std::vector<Index> body_outputs;
    for (const auto& [name, body] : bodies) {
      std::ranges::copy(add_graph(*body, fmt::format("{} of {}", name, vertex.name), name),
                        std::back_inserter(body_outputs));
    }
    const Index index = of_node_[node.id()] = add(std::move(vertex));
    for (uint32_t i = 0; i < body_outputs.size(); ++i) connect(body_outputs[i], 0, index, kFirstBodySlot + i);
    for (uint32_t i = 0; i < node.operands().size(); ++i) {
      if (node.operand(i) != nullptr) read(index, i, *node.operand(i));
    }
    for (const Value* result : node.results()) {
      if (result != nullptr) add_result(index, *result);
    }
  }

  /// A result's dtype and quantization may be all that tells two conversions apart.
  void add_result(Index index, const Value& result) {
    Vertex& vertex = graph_[index];
    of_value_[result.id()] = index;
    if (vertex.results.empty()) vertex.type = to_string(result.type);
    vertex.results.push_back(result.name);
    Type encoding = result.type.kind == Type::Kind::kUnknown && result.declared ? *result.declared : result.type;
    encoding.shape.reset();
    vertex.details.push_back(
        detail_of(fmt::format("result {}", result.result_index()), encoding.is_tensor() ? to_string(encoding) : "?"));
  }

  void read(Index user, uint32_t slot, const Value& value) {
    if (!is_stored(value)) {
      reads_.push_back({user, slot, &value});
      return;
    }
    std::optional<Detail>& known = constants_[value.id()];
    if (!known) known = tensor_detail("", value.constant, value.type.quantization);
    graph_[user].details.push_back({fmt::format("operand {}", slot), known->text, known->hash});
  }

  void connect(Index producer, uint32_t result, Index user, uint32_t slot) {
    if (producer == kNone) return;
    graph_[user].operands.push_back({producer, result, slot});
    graph_[producer].users.push_back({user, result, slot});
  }

  static void seal(Vertex& vertex) {
    std::ranges::stable_sort(vertex.details, {}, &Detail::key);
    std::ranges::stable_sort(vertex.operands, {}, &Edge::slot);
    uint64_t hash = vertex.kind;
    for (const Detail& detail : vertex.details) hash = hash_word(detail.hash, hash_text(detail.key, hash));
    for (const Edge& operand : vertex.operands) hash = hash_word(operand.slot, hash);
    vertex.signature = hash;
  }

  const Model& model_;
  FlatGraph graph_;
  std::vector<Index> of_value_;
  std::vector<Index> of_node_;
  std::vector<std::optional<Detail>> constants_;

  /// They become edges last, since a back edge reads what has no vertex yet.
  std::vector<Read> reads_;
};

}  // namespace

FlatGraph flatten(const Model& model) { return Flattener(model).run(); }

}  // namespace regraft::diff
