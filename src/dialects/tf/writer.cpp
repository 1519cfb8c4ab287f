// Writes each node through its record, field by field, so that whatever did not change keeps its bytes.

#include <algorithm>

#include "dialects/tf/file_state.h"
#include "dialects/tf/node_names.h"
#include "dialects/tf/record_writer.h"
#include "dialects/tf/tf.h"
#include "dialects/tf/wire.h"
#include "support/error.h"
#include "support/text.h"

namespace regraft::tf {
namespace {

const FileState& state_of(const Model& model) {
  static const FileState kNone;
  const auto* state = dynamic_cast<const FileState*>(model.format_state.get());
  return state != nullptr ? *state : kNone;
}

/// All operands of a node in a loop must come from that loop, so a new node's constants wait for another operand.
void tie_constants_to_loops(Graph& graph) {
  bool has_loop = false;
  for (const Node& node : graph) has_loop |= node.op().has(Op::kBackEdge);
  const auto is_computed = [](const Value* value) { return value != nullptr && value->producer() != nullptr; };
  for (Node& node : graph) {
    const auto computed = std::ranges::find_if(node.operands(), is_computed);
    if (!has_loop || !node.is_new || computed == node.operands().end()) continue;
    for (size_t i = 0; i < node.operand_count(); ++i) {
      const Value* operand = node.operand(i);
      if (operand == nullptr || is_computed(operand) || !operand->constant) continue;
      Node& tied = graph.make_node(*dialect().find_op("Const"), {});
      tied.attributes = {{"dtype", Type::tensor(operand->type.dtype)}, {"value", operand->constant}};
      tied.add_control_input(*(*computed)->producer());
      tied.result()->type = operand->type;
      graph.insert_before(node, tied);
      node.set_operand(i, tied.result());
    }
  }
}

class GraphWriter {
 public:
  GraphWriter(Model& model, Encoder& out)
      : model_(model), graph_(model.graph()), state_(state_of(model)), names_(model), out_(out) {}

  void write() {
    if (!model_.functions.empty())
      fail("a GraphDef cannot hold the function '{}'", printable(model_.functions[0].op->name));
    for (const Item& item : items_in_order()) {
      out_.add_nested(graph_def::kNode, [&] { add_item(item); });
    }
    for (const NodeNames::Alias& alias : names_.aliases()) {
      out_.add_nested(graph_def::kNode, [&] {
        add_node_def({{}, alias.name, "Identity", {names_.of(*alias.value)}});
        add_attribute(out_, "T", alias.value->type, Form::kDType);
      });
    }
    for (Fields field(state_.contents); field.next();) {
      if (field.key != graph_def::kNode) out_.append(field.whole);
    }
    if (!state_.contents.empty()) return;
    out_.add_nested(graph_def::kVersions,
                    [&] { out_.add_integer(graph_def::kProducer, kLastVersionWithoutScalars + 1); });
  }

 private:
  /// A node, or else an input or a constant.
  struct Item {
    size_t place;
    const Node* node;
    const Value* value;
  };

  struct Head {
    /// Empty if there is none.
    std::string_view record;
    std::string_view name;
    std::string_view op;
    std::vector<Endpoint> inputs = {};
  };

  std::string_view own(std::string_view record) const { return lies_in(state_.contents, record) ? record : ""; }

  size_t place_of(std::string_view record, size_t otherwise) const {
    return own(record).empty() ? otherwise : static_cast<size_t>(record.data() - state_.contents.data());
  }

  /// The file's order. A new node stands where the one that it replaces stood, and a new constant before its users.
  std::vector<Item> items_in_order() const {
    std::vector<Item> items;
    size_t place = 0;
    for (const Value* input : graph_.inputs()) {
      place = std::max(place, place_of(input->declaration_source, 0));
      items.push_back({place, nullptr, input});
    }
    for (const Value* constant : graph_.constants()) {
      place = SIZE_MAX;
      for (const Use use : constant->uses()) place = std::min(place, place_of(use.node->source, SIZE_MAX));
      if (constant->uses().empty() && own(constant->data_source).empty()) continue;
      items.push_back({place_of(constant->data_source, place), nullptr, constant});
    }
    for (const Node& node : graph_) items.push_back({place_of(node.source, SIZE_MAX), &node, nullptr});
    std::ranges::stable_sort(items, {}, &Item::place);
    return items;
  }

  void add_item(const Item& item) {
    try {
      if (item.node != nullptr) return add_node(*item.node);
      if (item.value->type.quantization) fail("a GraphDef has no quantized types");
      item.value->is_input() ? add_input(*item.value) : add_constant(*item.value);
    } catch (const Error& error) {
      fail("cannot write {}: {}", item.node != nullptr ? describe(*item.node) : "'" + printable(item.value->name) + "'",
           error.what());
    }
  }

  void add_input(const Value& input) {
    if (input.default_value) fail("a Placeholder has no default; add --freeze-initializers");
    const std::string_view record = own(input.declaration_source);
    const Type& type = input.declared ? *input.declared : input.type;
    const bool is_as_read = !record.empty() && state_.input_type(record) == type;
    add_node_def({record, names_.of(input).node, "Placeholder"}, [is_as_read](std::string_view) { return is_as_read; });
    if (is_as_read) return;
    add_attribute(out_, "dtype", type, Form::kDType);
    add_attribute(out_, "shape", type, Form::kShape);
  }

  void add_constant(const Value& constant) {
    const std::string_view record = own(constant.data_source);
    add_node_def({record, names_.of(constant).node, "Const"});
    if (!record.empty()) return;
    add_attribute(out_, "dtype", constant.type, Form::kDType);
    add_attribute(out_, "value", constant.constant, Form::kTensor);
  }

  void add_node(const Node& node) {
    if (node.op().domain != kDomain) fail("a GraphDef holds TensorFlow's operators alone");
    const std::string_view source = own(node.source);
    Head head{node.is_new ? "" : source, names_.of(node), node.op().name};
    for (const Value* operand : node.operands().first(node.operand_count())) {
      if (operand == nullptr) fail("an operand is missing");
      head.inputs.push_back(names_.of(*operand));
    }
    for (const Node* awaited : node.control_inputs()) head.inputs.push_back({names_.of(*awaited), Endpoint::kControl});
    add_node_def(head, [&node](std::string_view entry) {
      return std::ranges::any_of(node.attributes,
                                 [entry](const Attribute& each) { return each.source.data() == entry.data(); });
    });
    const std::string_view device = node.is_new ? bytes_field(source, node_def::kDevice) : "";
    if (!device.empty()) out_.add_bytes(node_def::kDevice, device);
    for (const Attribute& attribute : node.attributes) {
      if (!lies_in(head.record, attribute.source)) add_attribute(out_, node.op(), attribute);
    }
    if (head.record.empty()) add_implied_attributes(out_, node);
  }

  /// All but the new attributes. `keeps` says which entries of the record still hold.
  void add_node_def(const Head& head, FunctionRef<bool(std::string_view)> keeps) {
    out_.add_bytes(node_def::kName, head.name);
    out_.add_bytes(node_def::kOp, head.op);
    add_inputs(head);
    for (Fields field(head.record); field.next();) {
      if (field.key == node_def::kAttribute && bytes_field(field.bytes, node_def::kKey).starts_with('_')) {
        add_hint(field);
      } else if (field.key == node_def::kAttribute
                     ? keeps(field.bytes)
                     : field.key != node_def::kName && field.key != node_def::kOp && field.key != node_def::kInput) {
        out_.append(field.whole);
      }
    }
  }

  void add_node_def(const Head& head) {
    add_node_def(head, [](std::string_view) { return true; });
  }

  /// An input that stays keeps its spelling. A control edge at a Placeholder is known to the record alone.
  void add_inputs(const Head& head) {
    auto next = head.inputs.begin();
    const auto add_next = [&] {
      const auto [node, port] = *next++;
      out_.add_bytes(node_def::kInput, port == Endpoint::kControl ? fmt::format("^{}", node)
                                       : port == 0                ? std::string(node)
                                                                  : fmt::format("{}:{}", node, port));
    };
    for (Fields field(head.record); field.next();) {
      if (field.key != node_def::kInput) continue;
      const Endpoint old = Endpoint::parse(field.bytes);
      if (next != head.inputs.end() && *next == old) {
        out_.append(field.whole);
        ++next;
      } else if (old.port != Endpoint::kControl) {
        if (next != head.inputs.end()) add_next();
      } else if (head.op == "Placeholder" ? names_.is_taken(old.node) : names_.is_input(old.node)) {
        while (next != head.inputs.end() && next->port != Endpoint::kControl) add_next();
        out_.append(field.whole);
      }
    }
    while (next != head.inputs.end()) add_next();
  }

  /// TensorFlow refuses shapes that have become wrong, and a wish to run beside a node that is gone.
  void add_hint(const Fields& entry) {
    constexpr std::string_view kLocation = "loc:@";
    const std::string_view name = bytes_field(entry.bytes, node_def::kKey);
    if (name == "_output_shapes" && model_.write_inferred_types) return;
    AttributeValue value;
    if (name == "_class")
      value = read_attribute_value(bytes_field(entry.bytes, node_def::kValue), nullptr, state_.file);
    auto* groups = std::get_if<std::vector<std::string>>(&value);
    const auto is_gone = [&](std::string_view group) {
      return group.starts_with(kLocation) && !names_.is_taken(group.substr(kLocation.size())) &&
             names_in_file().find(group.substr(kLocation.size())) != nullptr;
    };
    if (groups == nullptr || std::erase_if(*groups, is_gone) == 0) return out_.append(entry.whole);
    if (!groups->empty()) add_attribute(out_, name, value, Form::kStrings);
  }

  const TextMap<bool>& names_in_file() {
    if (names_in_file_) return *names_in_file_;
    names_in_file_.emplace();
    for (Fields field(state_.contents); field.next();) {
      if (field.key == graph_def::kNode) names_in_file_->insert(bytes_field(field.bytes, node_def::kName));
    }
    return *names_in_file_;
  }

  Model& model_;
  const Graph& graph_;
  const FileState& state_;
  NodeNames names_;
  Encoder& out_;
  std::optional<TextMap<bool>> names_in_file_;
};

}  // namespace

uint64_t write_file(Model& model, const std::string& path) {
  tie_constants_to_loops(model.graph());
  Encoder out(state_of(model).file);
  try {
    GraphWriter(model, out).write();
  } catch (const protozero::exception&) {
    fail("{}: it is damaged: a hint cannot be read", printable(model.path));
  }
  if (out.size() > INT32_MAX) fail("the graph takes {}, and a GraphDef holds at most 2 GB", readable_size(out.size()));
  OutputFile file(path);
  out.write_to(file);
  file.commit();
  return file.size();
}

}  // namespace regraft::tf
