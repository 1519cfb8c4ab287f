#include <algorithm>

#include "dialects/common/foreign_files.h"
#include "dialects/tf/file_state.h"
#include "dialects/tf/record_reader.h"
#include "dialects/tf/signature.h"
#include "dialects/tf/tf.h"
#include "dialects/tf/wire.h"
#include "support/error.h"
#include "support/text.h"
#include "support/text_map.h"

namespace regraft::tf {
namespace {

/// A model may have this many results beyond one for each byte of its file.
constexpr size_t kSpareResults = 1U << 16U;

template <typename T>
const T* attribute_of(const NodeDef& node, std::string_view name) {
  const auto found = std::ranges::find(node.attributes, name, &Attribute::name);
  return found != node.attributes.end() ? std::get_if<T>(&found->value) : nullptr;
}

class GraphReader {
 public:
  GraphReader(Model& model, const FileState& state)
      : graph_(model.graph()), state_(state), results_left_(state.contents.size() + kSpareResults) {}

  void read() {
    for (Fields field(state_.contents); field.next();) {
      if (field.key == graph_def::kNode) entries_.push_back({field.bytes, read_node_def(field.bytes, state_.file)});
    }
    if (entries_.empty()) fail("it holds no node, so it is not a GraphDef");
    TextMap<Entry*> by_name(entries_.size());
    for (Entry& entry : entries_) {
      if (!by_name.insert(entry.def.name, &entry).second) fail("two nodes are called '{}'", printable(entry.def.name));
    }
    for (Entry& entry : entries_) resolve_inputs(entry, by_name);
    for (Entry& entry : entries_) define(entry);
    for (Entry& entry : entries_) connect(entry);
    for (const Entry& entry : entries_) add_outputs(entry);
  }

 private:
  struct Entry {
    std::string_view record;
    NodeDef def;
    std::vector<std::pair<Entry*, int64_t>> inputs = {};
    size_t ports_read = 0;
    bool has_control_edges = false;
    bool is_awaited = false;

    /// It becomes a node, or else an input or a constant.
    Node* node = nullptr;
    Value* value = nullptr;
  };

  static void resolve_inputs(Entry& entry, const TextMap<Entry*>& by_name) {
    for (const std::string_view input : entry.def.inputs) {
      const Endpoint endpoint = Endpoint::parse(input);
      Entry* const* source = by_name.find(endpoint.node);
      if (source == nullptr)
        fail("the node '{}' reads '{}', which is missing", printable(entry.def.name), printable(input));
      entry.inputs.emplace_back(*source, endpoint.port);
      if (endpoint.port == Endpoint::kControl) {
        entry.has_control_edges = (*source)->has_control_edges = (*source)->is_awaited = true;
      } else {
        (*source)->ports_read = std::max<size_t>((*source)->ports_read, endpoint.port + 1);
      }
    }
  }

  void define(Entry& entry) {
    NodeDef& def = entry.def;
    const Tensor* tensor = def.op->has(Op::kLiteral) ? attribute_of<Tensor>(def, "value") : nullptr;
    const bool reads = std::ranges::any_of(entry.inputs, [](auto input) { return input.second != Endpoint::kControl; });
    if (def.op->name == "Placeholder" && !reads) {
      entry.value = &graph_.add_input(def.name, state_.input_type(entry.record));
      entry.value->declared = std::make_shared<const Type>(entry.value->type);
      entry.value->declaration_source = entry.record;
    } else if (tensor != nullptr && !entry.has_control_edges && !reads) {
      entry.value = &graph_.add_constant(*tensor);
      entry.value->name = def.name;
      entry.value->data_source = entry.record;
    } else {
      entry.node = &graph_.make_node(*def.op, {}, 0);
      entry.node->name = def.name;
      entry.node->source = entry.record;
      entry.node->attributes = std::move(def.attributes);
      add_results(*entry.node, std::max<size_t>(entry.ports_read, 1), results_left_);
      graph_.append(*entry.node);
    }
    const size_t count = entry.node != nullptr ? entry.node->results().size() : 1;
    if (entry.ports_read > count) fail("the node '{}' has no output {}", printable(def.name), entry.ports_read - 1);
  }

  /// An input is no node, so a control edge at one stays in the records alone.
  static void connect(const Entry& entry) {
    if (entry.node == nullptr) return;
    std::vector<Value*> operands;
    for (const auto& [source, port] : entry.inputs) {
      if (port != Endpoint::kControl) {
        operands.push_back(source->node != nullptr ? source->node->result(port) : source->value);
      } else if (source->node != nullptr) {
        entry.node->add_control_input(*source->node);
      }
    }
    entry.node->set_operands(operands);
  }

  /// A branch leaves an unused Identity behind its Switch, and the further results of a batch norm only
  /// serve training.
  void add_outputs(const Entry& entry) {
    const Node* node = entry.node;
    if (node == nullptr || entry.ports_read > 0 || entry.is_awaited || node->op().has(Op::kLiteral)) return;
    if (node->op().name == "Identity" && !entry.inputs.empty() && entry.inputs[0].first->def.op->name == "Switch")
      return;
    for (Value* result : node->results()) {
      if (result->result_index() == 0 || !node->op().name.starts_with("FusedBatchNorm")) graph_.add_output(*result);
    }
  }

  Graph& graph_;
  const FileState& state_;
  size_t results_left_;
  std::vector<Entry> entries_;
};

std::optional<std::string> recognize_other_format(std::string_view contents) {
  using namespace std::string_view_literals;
  if (contents.starts_with("\x08\x01\x12"sv)) {
    return "a SavedModel\nhelp: freeze it first, with TensorFlow's convert_variables_to_constants_v2";
  }
  const std::optional<std::string_view> what = recognize_foreign_file(contents);
  if (what == kTextFile && contents.substr(0, 4096).find("node {") != std::string_view::npos) {
    return "one in text form\nhelp: write it with tf.io.write_graph(..., as_text=False)";
  }
  if (!what && contents.starts_with('\x08')) return "an ONNX model, it seems";
  return what && what != kGraphDefFile ? std::optional<std::string>(*what) : std::nullopt;
}

}  // namespace

Type FileState::input_type(std::string_view record) const {
  const NodeDef node = read_node_def(record, file);
  const Type* dtype = attribute_of<Type>(node, "dtype");
  const Type* shape = attribute_of<Type>(node, "shape");
  Type type = dtype != nullptr ? *dtype : Type();
  const bool is_legacy = shape != nullptr && shape->rank() == 0 && producer_version <= kLastVersionWithoutScalars;
  if (type.is_tensor() && shape != nullptr && !is_legacy) type.shape = shape->shape;
  return type;
}

std::unique_ptr<Model> read_file(const std::string& path) {
  const auto state = std::make_shared<FileState>();
  state->file = std::make_shared<const MappedFile>(path);
  state->contents = state->file->contents();
  if (state->contents.empty()) fail("{}: it is empty", printable(path));
  std::string cause;
  try {
    if (state->contents.size() > UINT32_MAX) fail("it is larger than a GraphDef can be");
    state->producer_version = integer_field(bytes_field(state->contents, graph_def::kVersions), graph_def::kProducer);
    auto model = std::make_unique<Model>(std::string(kDomain));
    model->path = path;
    model->file_size = state->contents.size();
    model->format_state = state;
    model->keep_alive(state->file);
    model->graph().opsets.push_back({kDomain, dialect().default_version()});
    GraphReader(*model, *state).read();
    return model;
  } catch (const Error& error) {
    cause = error.what();
  } catch (const MalformedField& field) {
    cause = fmt::format("it is cut short, damaged or no GraphDef: the field at byte {} of {} cannot be read",
                        field.start - state->contents.data(), state->contents.size());
  } catch (const protozero::exception&) {
    cause = "it is damaged: a list of numbers cannot be read";
  }
  if (const auto what = recognize_other_format(state->contents)) cause = "it is not a binary GraphDef but " + *what;
  fail("{}: {}", printable(path), cause);
}

}  // namespace regraft::tf
