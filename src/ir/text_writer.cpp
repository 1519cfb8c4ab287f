#include "ir/text_writer.h"

#include <algorithm>
#include <unordered_set>

#include "ir/dialect.h"
#include "ir/inference.h"
#include "ir/names.h"
#include "ir/text/canonical_order.h"
#include "ir/text/spelling.h"
#include "support/error.h"
#include "support/text.h"

namespace regraft {
namespace {

using text::spell_name;

constexpr int64_t kLargestInline = 8;
constexpr size_t kMostOperandsBesideLiterals = 16;

/// Hands out the names prefix1, prefix2 and so on, around those that are taken.
class NameSupply {
 public:
  explicit NameSupply(std::string_view prefix) : prefix_(prefix) {}

  /// False if the name was taken already.
  bool take(std::string_view name) { return taken_.emplace(name).second; }

  std::string next() {
    std::string name;
    do {
      name = fmt::format("{}{}", prefix_, ++count_);
    } while (!take(name));
    return name;
  }

 private:
  std::string_view prefix_;
  std::unordered_set<std::string> taken_;
  size_t count_ = 0;
};

class Writer {
 public:
  /// With an `order`, the text is canonical.
  Writer(const Model& model, const text::CanonicalOrder* order)
      : model_(model), order_(order), value_names_(model.value_id_limit()), node_names_(model.node_id_limit()) {}

  std::string write() {
    keep_names();
    out_ = fmt::format("dialect {}\n", spell_name(model_.dialect));
    write_opsets(model_.graph());
    std::vector<const Function*> functions;
    for (const Function& function : model_.functions) functions.push_back(&function);
    if (canonical()) {
      std::ranges::sort(functions, {},
                        [](const Function* f) { return std::tie(f->op->domain, f->op->name, f->overload); });
    }
    for (const Function* function : functions) write_function(*function);
    out_ += '\n';
    write_graph(model_.graph());
    out_ += '\n';
    return std::move(out_);
  }

 private:
  bool canonical() const { return order_ != nullptr; }
  bool in_function(const Value& value) const { return &value.graph().outermost() != &model_.graph(); }
  bool is_interface(const Value& value) const {
    return &value.graph() == &model_.graph() && (value.is_input() || value.is_output());
  }

  void keep_names() {
    for (const auto& values : {model_.graph().inputs(), model_.graph().outputs()}) {
      for (const Value* value : values) inner_names_.take(value->name);
    }
    if (canonical()) return;
    // A node that another waits for needs a name of its own.
    for (const bool awaited : {false, true}) {
      for (const Graph* graph : model_.outermost_graphs()) {
        graph->for_each_node([&](const Node& node) {
          if (node.name.empty() || node.has_control_users() != awaited) return;
          if (awaited_names_.take(node.name) || !awaited) node_names_[node.id()] = spell_name(node.name);
        });
      }
    }
  }

  const std::string& name_of(const Value& value) {
    std::string& name = value_names_[value.id()];
    if (name.empty()) name = canonical() && !is_interface(value) ? inner_names_.next() : spell_name(value.name);
    return name;
  }

  const std::string& name_of(const Node& node) {
    std::string& name = node_names_[node.id()];
    if (name.empty() && node.has_control_users()) name = awaited_names_.next();
    return name;
  }

  /// The reader types literals by what it infers, so it is told the types that it could not infer.
  const Type* declaration_of(const Value& value) const {
    if (value.is_input() && is_interface(value)) return value.declared ? value.declared.get() : &value.type;
    if (canonical()) return nullptr;
    if (!value.declared && value.type.quantization) return &value.type;
    if (in_function(value)) return value.declared.get();
    const bool inferred = value.producer() != nullptr && !stops_inference(*value.producer());
    if (value.declared && (!model_.write_inferred_types || is_interface(value))) return value.declared.get();
    return model_.write_inferred_types || !inferred ? &value.type : nullptr;
  }

  std::string target(const Value* value) {
    if (value == nullptr) return "_";
    const Type* type = declaration_of(*value);
    if (type == nullptr || type->kind == Type::Kind::kUnknown) return name_of(*value);
    return fmt::format("{}: {}", name_of(*value), to_string(*type));
  }

  bool is_inline(const Value& value) const {
    if (canonical()) return is_stored_constant(value) && !is_interface(value);
    return value.producer() == nullptr && is_stored_constant(value) && value.constant.size() <= kLargestInline &&
           value.uses().size() == 1 && !value.is_output();
  }

  static std::string constant(const Value& value) {
    return text::spell_constant(value.constant, value.type.quantization);
  }

  /// The node's operands, with null for those that read back with their dtype from a bare literal.
  std::vector<Value*> without_literals(const Node& node) const {
    std::vector<Value*> kept(node.operands().begin(), node.operands().end());
    const Dialect* dialect = node.op().dialect;
    if (dialect == nullptr || kept.size() > kMostOperandsBesideLiterals) return kept;
    // Canonical text lacks the declarations, and a function the types, that the reader would need.
    const bool sees_types = !canonical() && &node.graph().outermost() == &model_.graph();
    for (Value*& value : kept) {
      if (!sees_types || value == nullptr || !is_inline(*value) || value->type.quantization) continue;
      const DType dtype = value->constant.dtype();
      const bool plain = is_integer(dtype) || dtype == DType::kBool || (is_float(dtype) && value->constant.size() > 0);
      if (plain && value->constant.rank() <= 1) value = nullptr;
    }
    for (size_t i = 0; i < kept.size();) {
      const Value* value = node.operand(i);
      const bool literal = kept[i] != value;
      const DType dtype = literal ? value->constant.dtype() : DType::kUnknown;
      const bool evident = dtype == DType::kBool && value->constant.size() > 0;
      if (!literal || evident || dialect->literal_dtype(node.op(), i, kept, !is_float(dtype)) == dtype) {
        ++i;
      } else {
        kept[i] = node.operand(i);
        i = 0;
      }
    }
    return kept;
  }

  std::string operands(const Node& node) {
    const std::vector<Value*> kept = without_literals(node);
    std::string list;
    for (size_t i = 0; i < (canonical() ? node.operand_count() : kept.size()); ++i) {
      if (const Value* value = node.operand(i); value == nullptr) {
        add_item(list, "none");
      } else if (kept[i] == nullptr) {
        add_item(list, text::spell_literal(value->constant));
      } else {
        add_item(list, is_inline(*value) ? constant(*value) : name_of(*value));
      }
    }
    return list;
  }

  static std::string attribute_value(const Attribute& attribute, std::string_view owner) {
    const AttributeKind kind = kind_of(attribute.value);
    if (kind == AttributeKind::kOpaque || kind == AttributeKind::kGraph) {
      fail("the text form cannot hold the attribute '{}' of {}", printable(attribute.name), printable(owner));
    }
    return text::spell_attribute(attribute.value);
  }

  void write_attribute(const Node& node, const Attribute& attribute) {
    const AttributeSpec* spec = node.op().find_attribute(attribute.name);
    const AttributeKind kind = kind_of(attribute.value);
    const bool described = spec != nullptr && (spec->kind == kind || kind == AttributeKind::kReference);
    out_ += described || node.op().dialect == nullptr ? spell_name(attribute.name) : string_literal(attribute.name);
    out_ += " = ";
    if (kind == AttributeKind::kGraph) {
      write_graph(*std::get<Graph*>(attribute.value));
    } else {
      out_ += attribute_value(attribute, describe(node));
    }
  }

  /// A reader's stand-in for something that is no node could not be read back: only its tensor, if any, remains.
  void write_stand_in(const Node& node) {
    if (node.result() == nullptr) return;
    const AttributeValue* stored = node.find_attribute("value");
    if (stored == nullptr || kind_of(*stored) != AttributeKind::kTensor) {
      fail("the text form cannot hold the value '{}'", printable(node.result()->name));
    }
    start_line(fmt::format("{} = {}\n", name_of(*node.result()), text::spell_attribute(*stored)));
  }

  void write_node(const Node& node) {
    if (node.op().dialect == nullptr && node.op().has(Op::kLiteral)) return write_stand_in(node);
    std::string targets;
    for (const Value* result : node.results()) add_item(targets, target(result));
    const std::string arguments = operands(node);
    start_line(fmt::format("{}{}{}({}", targets, targets.empty() ? "" : " = ",
                           text::spell_op(node.op(), model_.dialect), arguments));
    std::vector<const Attribute*> attributes(node.attributes.size());
    std::ranges::transform(node.attributes, attributes.begin(), [](const Attribute& entry) { return &entry; });
    if (canonical()) attributes = text::telling_attributes(node);
    for (size_t i = 0; i < attributes.size(); ++i) {
      if (i > 0 || !arguments.empty()) out_ += ", ";
      write_attribute(node, *attributes[i]);
    }
    out_ += ')';
    if (node.callee != nullptr) write_overload(*node.callee);
    if (!name_of(node).empty()) out_ += " as " + name_of(node);
    std::string awaited;
    for (const Node* input : node.control_inputs()) add_item(awaited, name_of(*input));
    out_ += awaited.empty() ? "\n" : fmt::format(" after({})\n", awaited);
  }

  void write_constant(const Value& value) {
    if (!is_inline(value)) start_line(fmt::format("{} = {}\n", name_of(value), constant(value)));
  }

  void write_statements(const Graph& graph) {
    if (canonical()) {
      std::unordered_set<const Value*> written;
      for (const Value* output : graph.outputs()) {
        if (is_stored_constant(*output) && written.insert(output).second) write_constant(*output);
      }
      for (const Node* node : order_->nodes_of(graph)) write_node(*node);
    } else {
      for (const Value* value : graph.constants()) write_constant(*value);
      for (const Node& node : graph) write_node(node);
    }
    start_line(fmt::format("return{}{}\n", graph.outputs().empty() ? "" : " ", operands(graph.sink())));
  }

  std::string inputs(const Graph& graph) {
    std::string list;
    for (const Value* input : graph.inputs()) {
      add_item(list, target(input));
      if (input->default_value) list += " = " + text::spell_constant(input->default_value);
    }
    return list;
  }

  void write_block(const Graph& graph) {
    out_ += " {\n";
    ++depth_;
    if (&graph != &model_.graph()) write_opsets(graph);
    write_statements(graph);
    --depth_;
    start_line("}");
  }

  void write_graph(const Graph& graph) {
    const std::string name = graph.name.empty() || canonical() ? "" : ' ' + spell_name(graph.name);
    out_ += fmt::format("graph{}({})", name, inputs(graph));
    write_block(graph);
  }

  void write_function(const Function& function) {
    const std::string name = text::spell_op(*function.op, model_.dialect);
    std::string list = inputs(*function.body);
    for (const std::string_view parameter : function.parameters) add_item(list, '@' + spell_name(parameter));
    for (const Attribute& attribute : function.defaults) {
      add_item(list, fmt::format("@{} = {}", spell_name(attribute.name), attribute_value(attribute, name)));
    }
    out_ += fmt::format("\nfunction {}({})", name, list);
    write_overload(function);
    write_block(*function.body);
    out_ += '\n';
  }

  void write_overload(const Function& function) {
    if (!function.overload.empty()) out_ += " overload " + spell_name(function.overload);
  }

  void write_opsets(const Graph& graph) {
    std::vector<Opset> opsets = graph.opsets;
    if (canonical()) std::ranges::sort(opsets, {}, &Opset::domain);
    std::unordered_set<std::string_view> written;
    for (const Opset& opset : opsets) {
      if (!written.insert(opset.domain).second) continue;
      start_line(fmt::format("opset {} {}\n", spell_name(opset.domain), opset.version));
    }
  }

  void start_line(std::string_view text) { out_.append(2 * depth_, ' ').append(text); }

  const Model& model_;
  const text::CanonicalOrder* order_;
  std::vector<std::string> value_names_;
  std::vector<std::string> node_names_;
  NameSupply inner_names_{"v"};
  NameSupply awaited_names_{"node"};
  std::string out_;
  size_t depth_ = 0;
};

/// Keeps what is known already, such as the types that rewrites gave to custom operators.
void prepare(Model& model) {
  for (Graph* graph : model.outermost_graphs()) {
    graph->sort();
    for (Node& node : *graph) infer_further(node);
  }
  assign_names(model);
}

}  // namespace

std::string to_text(Model& model) {
  prepare(model);
  return Writer(model, nullptr).write();
}

std::string to_canonical_text(Model& model) {
  prepare(model);
  const text::CanonicalOrder order(model);
  return Writer(model, &order).write();
}

}  // namespace regraft
