#include "pipelines/interface_edits.h"

#include <algorithm>
#include <charconv>
#include <map>
#include <unordered_map>
#include <unordered_set>

#include "ir/inference.h"
#include "ir/pruning.h"
#include "pipelines/given_tensor.h"
#include "support/commas.h"
#include "support/error.h"
#include "support/lexer.h"
#include "support/text.h"

namespace regraft {
namespace {

Dim parse_size(std::string_view text, std::string_view edit) {
  if (text == "?" || text == "-1") return {};
  if (is_plain_name(text)) return Dim::symbol(text);
  int64_t size = -1;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, size).ptr != end || size < 0 || size > Dim::kLargestSymbol) {
    fail("'{}' in '{}' is no size\nhelp: a size is a number from 0 to {}, a name or '?', and commas separate sizes",
         printable(text), printable(edit), Dim::kLargestSymbol);
  }
  return size;
}

[[noreturn]] void fail_unknown(std::string_view what, std::string_view name, std::vector<std::string_view> known,
                               std::string_view listing) {
  std::ranges::sort(known);
  const std::string guess = did_you_mean(name, known);
  fail("the model has no {} '{}'\nhelp: {}", what, printable(name),
       guess.empty() ? fmt::format("'regraft {}' lists them", listing) : guess);
}

/// The values of a graph by name.
class Values {
 public:
  explicit Values(const Graph& graph) {
    for (const Node& node : graph) {
      for (Value* result : node.results()) {
        if (result != nullptr) values_.emplace(result->name, result);
      }
    }
    for (Value* value : graph.inputs()) values_.emplace(value->name, value);
    for (Value* value : graph.constants()) values_.emplace(value->name, value);
    values_.erase("");
  }

  /// Returns whether its name was free.
  bool add(Value& value) { return values_.insert_or_assign(value.name, &value).second; }
  void remove(const Value& value) { values_.erase(value.name); }

  Value& find(std::string_view name) const {
    if (const auto found = values_.find(name); found != values_.end()) return *found->second;
    // TensorFlow calls a node's first result "x:0" as well as "x".
    const auto first = name.ends_with(":0") ? values_.find(name.substr(0, name.size() - 2)) : values_.end();
    if (first != values_.end() && first->second->graph().model().dialect == "tf") return *first->second;
    std::vector<std::string_view> known;
    known.reserve(values_.size());
    for (const auto& entry : values_) known.push_back(entry.first);
    fail_unknown("value", name, std::move(known), "info --values");
  }

  /// Those that lists such as "a,b" name, each once. A name may have a comma in it.
  std::vector<Value*> find_all(const std::vector<std::string>& lists, std::string_view option) const {
    std::vector<Value*> found;
    for (const std::string& list : lists) {
      for (const std::string_view name :
           values_.contains(list) ? std::vector<std::string_view>{list} : split_at_commas(list)) {
        if (std::ranges::find(found, &find(name)) == found.end()) found.push_back(&find(name));
      }
    }
    if (found.empty() && !lists.empty()) fail("{} needs at least one name", option);
    return found;
  }

  /// The two sides of "NAME=TEXT". Either may have a '=' in it.
  std::pair<Value*, std::string_view> split(std::string_view edit, std::string_view usage) const {
    const size_t first = edit.find('=');
    if (first == std::string_view::npos || edit.ends_with('=')) fail("{}, not '{}'", usage, printable(edit));
    size_t sign = first;
    while (sign != std::string_view::npos && !values_.contains(edit.substr(0, sign))) sign = edit.find('=', sign + 1);
    if (sign == std::string_view::npos) sign = first;
    return {&find(edit.substr(0, sign)), edit.substr(sign + 1)};
  }

 private:
  std::unordered_map<std::string_view, Value*> values_;
};

class InterfaceEditor {
 public:
  InterfaceEditor(Model& model, bool distinct_dims)
      : model_(model), graph_(model.graph()), distinct_dims_(distinct_dims), values_(graph_) {
    graph_.sort();
    for (Node& node : graph_) {
      if (infer(node)) failing_.insert(&node);
    }
    for (const Value* input : graph_.inputs()) {
      if (input->uses().empty()) unused_.insert(input);
    }
  }

  void set_dim(std::string_view edit) {
    const size_t sign = edit.rfind('=');
    if (sign == std::string_view::npos) fail("--dim takes NAME=SIZE, as in batch=1, not '{}'", printable(edit));
    const std::string_view name = edit.substr(0, sign);
    std::vector<std::string_view> known;
    for (const Value* input : graph_.inputs()) {
      for (const Dim dim : input->type.shape.value_or(Shape())) {
        if (const auto dim_name = dim.name()) known.push_back(*dim_name);
      }
    }
    if (std::ranges::find(known, name) == known.end()) fail_unknown("input dimension", name, known, "info");
    bind(name, parse_size(edit.substr(sign + 1), edit));
  }

  void set_shape(std::string_view edit) {
    const size_t colon = edit.rfind(':');
    if (colon == std::string_view::npos) {
      fail("--input-shape takes NAME:SIZES, as in x:1,3,224,224, not '{}'", printable(edit));
    }
    Value* value = &values_.find(edit.substr(0, colon));
    Shape shape;
    for (const std::string_view size : split_at_commas(edit.substr(colon + 1))) shape.push_back(parse_size(size, edit));
    const Type& old = value->type;
    if (!old.is_tensor() || old.dtype == DType::kUnknown) {
      fail("'{}' is {}, and not known to be a tensor of some dtype", printable(value->name), to_string(old));
    }
    if ((old.shape && old.shape->size() != shape.size()) ||
        (value->default_value && equal(shape_of(value->default_value.extents()), shape) == Answer::kNo)) {
      const Type known = value->default_value ? value->default_value.type() : old;
      fail("'{}' is {}, so it cannot have the shape {}", printable(value->name), to_string(known), to_string(shape));
    }
    if (shaped_.contains(value)) fail("'{}' is given two shapes", printable(value->name));
    bind_sizes(old, shape);
    if (!value->is_input()) value = &cut_at(*value);
    value->type.shape = std::move(shape);
    declare(*value, value->type);
    shaped_.insert(value);
  }

  void fix_input(std::string_view edit) {
    const auto [input, text] = values_.split(edit, "--fix-input takes NAME=VALUE, as in scale=0.5");
    if (!input->is_input()) fail("'{}' is no input, or is fixed already", printable(input->name));
    const Type type = shaped_.contains(input) ? input->type : with_bindings(input->type);
    input->default_value = given_tensor(text, input->name, type);
    bind_sizes(type, shape_of(input->default_value.extents()));
    input->data_source = {};
    graph_.freeze_input(*input);
    declare(*input, input->type);
    shaped_.insert(input);
  }

  void expose(const std::vector<std::string>& lists) {
    for (Value* value : values_.find_all(lists, "--expose")) {
      if (!value->is_output()) graph_.add_output(*value);
    }
  }

  void set_outputs(const std::vector<std::string>& lists) {
    graph_.sink().set_operands(values_.find_all(lists, "--outputs"));
    unused_.clear();
    prunes_ = true;
  }

  void finish() {
    if (prunes_) prune();
    for (Value* input : graph_.inputs()) {
      if (shaped_.contains(input)) continue;
      const Type bound = with_bindings(input->type);
      if (bound == input->type) continue;
      if (input->default_value && equal(bound, input->default_value.type()) == Answer::kNo) {
        fail("'{}' cannot be {}: its default has another shape", printable(input->name), to_string(bound));
      }
      declare(*input, input->declared ? with_bindings(*input->declared) : bound);
      input->type = bound;
    }
    for (Node& node : graph_) {
      const std::optional<std::string> problem = infer(node);
      if (problem && !failing_.contains(&node)) fail("with these shapes, {} cannot run: {}", describe(node), *problem);
    }
    for (Value* output : graph_.outputs()) {
      if (!output->is_input()) redeclare_output(*output);
    }
    model_.write_inferred_types = true;
  }

 private:
  /// Other inputs that have a named dimension of `type` take its size too.
  void bind_sizes(const Type& type, const Shape& shape) {
    for (size_t i = 0; type.shape && !distinct_dims_ && i < shape.size(); ++i) {
      if (const auto name = (*type.shape)[i].name(); name && !shape[i].is_unknown()) bind(*name, shape[i]);
    }
  }

  void bind(std::string_view name, Dim size) {
    const Dim first = bindings_.emplace(name, size).first->second;
    if (first == size) return;
    fail(
        "the dimension '{}' is given the sizes {} and {}\nhelp: if one name stands for several sizes, add "
        "--distinct-dims",
        printable(name), to_string(first), to_string(size));
  }

  Type with_bindings(Type type) const {
    if (type.element) type.element = std::make_shared<const Type>(with_bindings(*type.element));
    if (!type.shape) return type;
    for (Dim& dim : *type.shape) {
      const auto found = bindings_.find(dim.name().value_or(""));
      if (found != bindings_.end()) dim = found->second;
    }
    return type;
  }

  static void declare(Value& value, const Type& type) {
    value.declared = std::make_shared<const Type>(forget_newer(type, 0));
  }

  Value& cut_at(Value& inner) {
    Value& input = graph_.add_input(std::exchange(inner.name, {}), inner.type);
    inner.replace_uses_with(input);
    inner.declared = nullptr;
    inner.declaration_source = {};
    values_.add(input);
    prunes_ = true;
    return input;
  }

  /// Removes what no output needs. An input that was never used is part of the interface, unless the outputs are new.
  void prune() {
    remove_unreachable(graph_);
    for (Value* input : std::vector(graph_.inputs().begin(), graph_.inputs().end())) {
      if (input->uses().empty() && !unused_.contains(input)) graph_.remove_input(*input);
    }
  }

  /// Where inference knows no size, a declared name stays, but a number may be that of the old shapes.
  void redeclare_output(Value& output) const {
    Type claim = output.declared ? with_bindings(*output.declared) : Type();
    if (output.declared && output.declared->shape && claim.shape && (!shaped_.empty() || !bindings_.empty())) {
      for (size_t i = 0; i < claim.shape->size(); ++i) {
        if (!(*output.declared->shape)[i].name()) (*claim.shape)[i] = Dim();
      }
    }
    Type type = forget_newer(output.type, 0);
    for (size_t i = 0; type.shape && claim.shape && type.rank() == claim.rank() && i < type.shape->size(); ++i) {
      Dim& dim = (*type.shape)[i];
      if (!dim.is_static() && !dim.name() && (*claim.shape)[i].name()) dim = (*claim.shape)[i];
    }
    if (!type.shape || !output.type.is_tensor()) refine(type, claim);
    if (type.kind != Type::Kind::kUnknown) declare(output, type);
  }

  Model& model_;
  Graph& graph_;
  bool distinct_dims_;
  bool prunes_ = false;
  Values values_;
  std::map<std::string_view, Dim> bindings_;
  std::unordered_set<const Value*> shaped_;
  std::unordered_set<const Value*> unused_;
  std::unordered_set<const Node*> failing_;
};

Type with_distinct_dims(Type type) {
  if (type.element) type.element = std::make_shared<const Type>(with_distinct_dims(*type.element));
  if (!type.shape) return type;
  for (Dim& dim : *type.shape) {
    if (dim.name()) dim = Dim();
  }
  return type;
}

/// All at once, so that two values can swap their names.
void rename(Model& model, Values& values, const std::vector<std::string>& edits) {
  std::vector<std::pair<Value*, std::string_view>> renames;
  for (const std::string& edit : edits) {
    const auto [value, name] = values.split(edit, "--rename takes OLD=NEW, as in input.1=image");
    if (std::ranges::count(renames, value, &decltype(renames)::value_type::first) > 0)
      fail("'{}' is renamed twice", printable(value->name));
    renames.emplace_back(value, name);
  }
  for (const auto& [value, name] : renames) values.remove(*value);
  for (const auto& [value, name] : renames) {
    value->name = model.keep(std::string(name));
    if (!values.add(*value)) fail("the name '{}' is taken", printable(name));
  }
}

}  // namespace

std::vector<std::string> apply_edits(Model& model, const InterfaceEdits& edits) {
  Graph& graph = model.graph();
  const std::vector<Value*> old_inputs(graph.inputs().begin(), graph.inputs().end());
  for (Value* input : old_inputs) {
    if (edits.freeze_initializers && input->default_value) graph.freeze_input(*input);
  }
  if (!edits.dims.empty() || !edits.input_shapes.empty() || !edits.outputs.empty() || !edits.fixed_inputs.empty() ||
      !edits.exposed.empty()) {
    InterfaceEditor editor(model, edits.distinct_dims);
    for (const std::string& edit : edits.dims) editor.set_dim(edit);
    for (const std::string& edit : edits.input_shapes) editor.set_shape(edit);
    for (const std::string& edit : edits.fixed_inputs) editor.fix_input(edit);
    if (!edits.outputs.empty()) editor.set_outputs(edits.outputs);
    editor.expose(edits.exposed);
    editor.finish();
  }
  if (edits.distinct_dims) {
    for (Value* input : graph.inputs()) input->type = with_distinct_dims(input->type);
    graph.sort();
    infer(graph);
  }
  std::vector<std::string> gone;
  for (const Value* input : old_inputs) {
    if (!input->is_input() && !input->name.empty()) gone.emplace_back(input->name);
  }
  if (!edits.protected_values.empty() || !edits.renames.empty()) {
    Values values(graph);
    for (Value* value : values.find_all(edits.protected_values, "--protect")) value->is_protected = true;
    rename(model, values, edits.renames);
  }
  return gone;
}

}  // namespace regraft
