#include <algorithm>
#include <map>

#include "dialects/common/foreign_files.h"
#include "dialects/onnx/composite_names.h"
#include "dialects/onnx/graph_reader.h"
#include "dialects/onnx/onnx.h"
#include "dialects/onnx/versions.h"
#include "support/error.h"
#include "support/text.h"

namespace regraft::onnx {
namespace {

/// Protobuf stops at 2 GB, and the lengths that protozero reads at 4.
constexpr uint64_t kLargestFile = UINT32_MAX;
constexpr int kDeepestCalls = 100;

Opset read_opset(std::string_view record) {
  return {domain_in_ir(bytes_field(record, opset_proto::kDomain)), integer_field(record, opset_proto::kVersion),
          record};
}

std::string function_name(const Function& function) { return printable(function.op->qualified_name()); }

void read_function(std::string_view record, Model& model, GraphReader& reader) {
  Function& function = model.functions.emplace_back();
  function.op = &resolve_op(domain_in_ir(bytes_field(record, function_proto::kDomain)),
                            bytes_field(record, function_proto::kName));
  function.body = &model.new_graph(nullptr);
  try {
    for (Fields field(record); field.next();) {
      switch (field.key) {
        case function_proto::kOverload: function.overload = field.bytes; break;
        case function_proto::kParameter: function.parameters.push_back(field.bytes); break;
        case function_proto::kDefault: function.defaults.push_back(reader.read_default_attribute(field.bytes)); break;
        case function_proto::kOpsetImport: function.body->opsets.push_back(read_opset(field.bytes)); break;
        default: break;
      }
    }
    const auto composite = split_composite_name(function.op->name);
    if (composite && function.overload.empty() && is_composite(&function)) {
      function.op = &resolve_op(function.op->domain, composite->name);
      function.overload = composite->overload;
    }
    reader.read_function_body(record, *function.body);
  } catch (const Error& error) {
    fail("function '{}': {}", function_name(function), error.what());
  }
}

/// The length of the longest chain of calls from `function`. `heights` has 0 for the functions that lead to it.
int call_height(const Function& function, int depth, std::map<const Function*, int>& heights) {
  const auto [entry, is_new] = heights.try_emplace(&function, 0);
  if (!is_new && entry->second == 0) fail("the function '{}' calls itself", function_name(function));
  if (depth + std::max(entry->second, 1) > kDeepestCalls) {
    fail("calls of the function '{}' are nested more than {} deep", function_name(function), kDeepestCalls);
  }
  if (!is_new) return entry->second;
  int below = 0;
  function.body->for_each_node([&](const Node& node) {
    if (node.callee != nullptr) below = std::max(below, call_height(*node.callee, depth + 1, heights));
  });
  return entry->second = below + 1;
}

std::string_view overload_of(const Node& call) {
  const std::string_view name = bytes_field(call.source, node_proto::kOpType);
  const auto composite = name != call.op().name ? split_composite_name(name) : std::nullopt;
  return composite ? composite->overload : bytes_field(call.source, node_proto::kOverload);
}

void link_calls(Model& model) {
  if (model.functions.empty()) return;
  std::map<std::pair<const Op*, std::string_view>, const Function*> functions;
  for (const Function& function : model.functions) {
    if (!functions.try_emplace({function.op, function.overload}, &function).second) {
      fail("the function '{}' is defined twice", function_name(function));
    }
  }
  for (const Graph* graph : model.outermost_graphs()) {
    graph->for_each_node([&functions](Node& node) {
      // A standard operator takes precedence over a function of its name.
      if (node.op().dialect == &dialect() &&
          versions_of(node.op()).history->at(node.graph().opset(kDomain).value_or(0))) {
        return;
      }
      const auto found = functions.find({&node.op(), overload_of(node)});
      if (found != functions.end()) node.callee = found->second;
    });
  }
  std::map<const Function*, int> heights;
  for (const Function& function : model.functions) call_height(function, 0, heights);
}

/// Returns whether the nodes are known to be sorted.
bool read_model(FileState& state, Model& model) {
  GraphReader reader(model, state);
  std::optional<std::string_view> graph;
  std::vector<std::string_view> functions;
  for (Fields field(state.contents); field.next();) {
    switch (field.key) {
      case model_proto::kIrVersion: state.ir_version = field.integer(); break;
      case model_proto::kOpsetImport: model.graph().opsets.push_back(read_opset(field.bytes)); break;
      case model_proto::kTrainingInfo: reader.read_training_info(field.bytes); break;
      case model_proto::kFunction: functions.push_back(field.bytes); break;
      case model_proto::kGraph:
        if (graph) fail("it holds two main graphs");
        graph = field.bytes;
        break;
      default: break;
    }
  }
  if (!graph) fail("it holds no graph, so it is not an ONNX model or is cut short");
  if (model.graph().opsets.empty() && state.ir_version >= 3) fail("it imports no opset, so it may be cut short");
  reader.read_main_graph(*graph);
  for (const std::string_view record : functions) read_function(record, model, reader);
  link_calls(model);
  return !reader.saw_unsorted_node();
}

std::unique_ptr<Model> read_checked(const std::shared_ptr<FileState>& state) {
  if (state->contents.empty()) fail("it is empty");
  if (state->contents.size() > kLargestFile) fail("it is larger than an ONNX file can be");
  auto model = std::make_unique<Model>(std::string(kDomain));
  if (!read_model(*state, *model)) {
    // Sorting finds cycles, but the model must keep the file's order.
    Model scratch{std::string(kDomain)};
    read_model(*state, scratch);
    for (Graph* graph : scratch.outermost_graphs()) graph->sort();
  }
  model->file_size = state->contents.size();
  for (const auto& [location, file] : state->data_files) model->file_size += file->contents().size();
  state->fingerprint_when_read = fingerprint(*model);
  model->keep_alive(state->owner);
  model->format_state = state;
  return model;
}

std::unique_ptr<Model> read(const std::shared_ptr<FileState>& state, const std::string& name) {
  std::string cause;
  try {
    return read_checked(state);
  } catch (const Error& error) {
    cause = error.what();
  } catch (const protozero::exception& error) {
    cause = state->ir_version > 0 ? "it is cut short or damaged" : "it is not an ONNX model";
    if (const auto* field = dynamic_cast<const MalformedField*>(&error); field != nullptr && state->ir_version > 0) {
      cause += fmt::format(": the field at byte {} of {} cannot be read", field->start - state->contents.data(),
                           state->contents.size());
    }
  }
  if (!state->contents.empty()) {
    if (const auto what = recognize_foreign_file(state->contents)) {
      cause = fmt::format("it is not an ONNX model but {}", *what);
    }
  }
  fail("{}: {}", printable(name), cause);
}

}  // namespace

std::unique_ptr<Model> read_file(const std::string& path) {
  const auto state = std::make_shared<FileState>();
  state->owner = state->file = std::make_shared<const MappedFile>(path);
  state->contents = state->file->contents();
  std::unique_ptr<Model> model = read(state, path);
  model->path = path;
  return model;
}

std::unique_ptr<Model> read_bytes(std::string bytes) {
  const auto state = std::make_shared<FileState>();
  const auto owner = std::make_shared<const std::string>(std::move(bytes));
  state->owner = owner;
  state->contents = *owner;
  return read(state, "the model in memory");
}

}  // namespace regraft::onnx
