#include <algorithm>
#include <charconv>
#include <map>
#include <set>

#include "dialects/tflite/attached_files.h"
#include "dialects/tflite/preparation.h"
#include "dialects/tflite/subgraph_writer.h"
#include "dialects/tflite/tflite.h"
#include "support/error.h"
#include "support/text.h"

namespace regraft::tfl {
namespace {

/// Metadata that refers to tensors or operators by their indices, and what it is.
constexpr std::pair<std::string_view, std::string_view> kStaleAfterChange[] = {
    {"OfflineMemoryAllocation", "the offline memory plan"},
    {"model_control_dependencies", "the order of operators for delegates"},
};

constexpr std::string_view kBufferLocation = "buffer_location";

/// The release that has every operator version that `required_version` gives, in the 16 bytes of such an entry.
constexpr std::string_view kRuntimeVersion{"2.19.0\0\0\0\0\0\0\0\0\0\0", 16};

std::pair<int, int> major_and_minor(std::string_view version) {
  std::pair<int, int> numbers;
  const char* end = version.data() + version.size();
  const char* dot = std::from_chars(version.data(), end, numbers.first).ptr;
  if (dot != end) std::from_chars(dot + 1, end, numbers.second);
  return numbers;
}

/// Room for the tables that are written after the size of the file is judged.
constexpr uint64_t kSpareBytes = uint64_t{1} << 20U;

std::span<Value* const> side_of(const Graph& graph, std::string_view side) {
  return side == "inputs" ? graph.inputs() : graph.outputs();
}

class ModelWriter {
 public:
  explicit ModelWriter(Model& model)
      : model_(model),
        graphs_(prepare_for_writing(model)),
        assembly_(model, graphs_),
        state_(assembly_.state),
        out_(assembly_.out),
        old_subgraphs_(state_.root.tables("subgraphs")) {}

  void write(OutputFile& file) {
    TableWriter root(out_, state_.root);
    if (!state_.root) {
      root.set_integer("version", dialect().default_version());
      root.set_bytes("description", "regraft");
    }
    if (state_.is_compressed) fail("a change would invalidate '{}', which its weights need", kCompressionMetadata);

    std::vector<TableOffset> tables;
    for (const Graph* graph : graphs_) tables.push_back(write_subgraph(assembly_, *graph));
    root.set_tables("subgraphs", tables);
    root.set_tables("operator_codes", assembly_.operator_codes);
    tables.clear();
    for (const Table& signature : state_.root.tables("signature_defs")) tables.push_back(write_signature(signature));
    if (!tables.empty()) root.set_tables("signature_defs", tables);

    std::vector<TableOffset> metadata = write_metadata(root);
    const bool is_too_large = out_.size() + assembly_.buffers.size() + kSpareBytes > kLargestFlatBuffer;
    if (is_too_large && !state_.has_metadata(kBufferLocation)) {
      TableWriter entry(out_, "Metadata");
      entry.set_bytes("name", kBufferLocation);
      entry.set_integer("buffer", assembly_.buffers.add_metadata("outside flatbuffers"));
      metadata.push_back(entry.finish());
    }
    metadata.empty() ? root.clear("metadata") : root.set_tables("metadata", metadata);
    root.set_tables("buffers", assembly_.buffers.write_tables(out_, is_too_large || state_.has_buffers_outside()));
    assembly_.buffers.write(out_.finish(root.finish()), file);
    if (state_.file) copy_attached_files(state_.file, file);
  }

 private:
  int64_t copy_metadata_buffer(int64_t index) { return assembly_.buffers.add_metadata(state_.buffer(index)); }

  /// Whether the subgraphs as written have a builtin operator, or a version of one, that the old file did not need.
  bool has_newer_operator() const {
    std::map<int64_t, int64_t> versions;
    for (const Table& code : state_.operator_codes) {
      int64_t& highest = versions[builtin_code(code)];
      highest = std::max(highest, code.integer("version"));
    }
    return std::ranges::any_of(assembly_.code_indices, [&versions](const auto& entry) {
      const auto& [builtin, custom, version] = entry.first;
      return custom.empty() && version > versions[builtin];
    });
  }

  bool is_outdated_runtime(const Table& entry) const {
    if (entry.bytes("name") != "min_runtime_version" || !has_newer_operator()) return false;
    const FileRange range = state_.buffer(entry.integer("buffer"));
    return major_and_minor(state_.file->contents().substr(range.offset, range.size)) < major_and_minor(kRuntimeVersion);
  }

  std::vector<TableOffset> write_metadata(TableWriter& root) {
    std::vector<int64_t> unnamed = state_.root.integers("metadata_buffer");
    for (int64_t& index : unnamed) index = copy_metadata_buffer(index);
    if (!unnamed.empty()) root.set_integers("metadata_buffer", unnamed);
    std::vector<TableOffset> entries;
    for (const Table& old : state_.root.tables("metadata")) {
      const std::string_view name = old.bytes("name");
      const auto* stale = std::ranges::find_if(kStaleAfterChange, [name](auto each) { return each.first == name; });
      if (stale != std::end(kStaleAfterChange)) {
        model_.warnings.push_back(fmt::format("dropped {} '{}', which the change made stale", stale->second, name));
        continue;
      }
      if (name == "TFLITE_METADATA" && !(keeps_interface("inputs") && keeps_interface("outputs"))) {
        model_.warnings.push_back(fmt::format("'{}' still describes the old inputs and outputs", name));
      }
      TableWriter entry(out_, old);
      entry.set_integer("buffer", is_outdated_runtime(old)
                                      ? assembly_.buffers.add_metadata(std::string(kRuntimeVersion))
                                      : copy_metadata_buffer(old.integer("buffer")));
      entries.push_back(entry.finish());
    }
    return entries;
  }

  bool keeps_interface(std::string_view side) const {
    const std::vector<Table> tensors = old_subgraphs_[0].tables("tensors");
    return std::ranges::equal(old_subgraphs_[0].integers(side), side_of(model_.graph(), side),
                              [&tensors](int64_t index, const Value* value) {
                                return tensors[index].record().data() == value->declaration_source.data() ||
                                       tensors[index].bytes("name") == value->name;
                              });
  }

  TableOffset write_signature(const Table& old) {
    TableWriter signature(out_, old);
    const int64_t subgraph = old.integer("subgraph_index");
    if (subgraph >= std::ssize(graphs_))
      fail("the subgraph of the signature '{}' is gone", printable(old.bytes("signature_key")));
    for (const std::string_view side : {"inputs", "outputs"}) {
      signature.set_tables(side, write_entries(old.tables(side), subgraph, side));
    }
    return signature.finish();
  }

  /// An entry follows its tensor, and goes with it. A new input or output gets an entry under its own name.
  std::vector<TableOffset> write_entries(const std::vector<Table>& old_entries, size_t subgraph,
                                         std::string_view side) {
    const std::vector<Table> tensors = old_subgraphs_[subgraph].tables("tensors");
    std::map<const char*, const Value*> by_record;
    std::map<std::string_view, const Value*> by_name;
    for (const Value* value : side_of(*graphs_[subgraph], side)) {
      by_record.emplace(value->declaration_source.data(), value);
      by_name.emplace(value->name, value);
    }
    const auto heir_of = [&](int64_t index) -> const Value* {
      if (const auto found = by_record.find(tensors[index].record().data()); found != by_record.end())
        return found->second;
      const auto found = by_name.find(tensors[index].bytes("name"));
      return found != by_name.end() ? found->second : nullptr;
    };
    std::vector<TableOffset> entries;
    std::set<std::string> keys;
    std::set<const Value*> settled;
    const auto add = [&](const Table& base, std::string key, const Value& value) {
      while (!keys.insert(key).second) key += '_';
      settled.insert(&value);
      TableWriter entry(out_, base);
      entry.set_bytes("name", key);
      entry.set_integer("tensor_index", assembly_.tensor_indices[value.id()]);
      entries.push_back(entry.finish());
    };
    for (const Table& old : old_entries) {
      if (const Value* heir = heir_of(old.integer("tensor_index"))) add(old, std::string(old.bytes("name")), *heir);
    }
    for (const int64_t index : old_subgraphs_[subgraph].integers(side)) settled.insert(heir_of(index));
    for (const Value* value : side_of(*graphs_[subgraph], side)) {
      if (!settled.contains(value)) add(Table(table_schema("TensorMap")), std::string(value->name), *value);
    }
    return entries;
  }

  Model& model_;
  std::vector<Graph*> graphs_;
  Assembly assembly_;
  const FileState& state_;
  FlatWriter& out_;
  std::vector<Table> old_subgraphs_;
};

}  // namespace

uint64_t write_file(Model& model, const std::string& path) {
  const FileState& state = state_of(model);
  OutputFile file(path);
  if (state.file && fingerprint(model) == state.fingerprint_when_read) {
    file.reserve(state.file->contents().size());
    file.write(FileRange{state.file, 0, state.file->contents().size()});
  } else {
    try {
      ModelWriter(model).write(file);
    } catch (const Error& error) {
      fail("{}: cannot be written as TFLite: {}", printable(model.path.empty() ? path : model.path), error.what());
    }
  }
  file.commit();
  return file.size();
}

}  // namespace regraft::tfl
