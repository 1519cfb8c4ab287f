#include "dialects/onnx/file_state.h"

#include <sys/resource.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <cstring>

#include "dialects/common/encoder.h"
#include "dialects/onnx/onnx.h"
#include "dialects/onnx/versions.h"
#include "support/error.h"
#include "support/hash.h"
#include "support/text.h"

namespace regraft::onnx {
namespace {

/// Some exporters write a file for each tensor, which is more than a process may usually have open.
constexpr size_t kManyFiles = 200;

std::string real_path(const std::string& path) {
  char resolved[PATH_MAX];
  if (::realpath(path.c_str(), resolved) == nullptr) fail("{}: cannot read: {}", printable(path), std::strerror(errno));
  return resolved;
}

void allow_many_open_files() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

class Fingerprint {
 public:
  uint64_t hash = 0;

  void add(const Graph& graph) {
    for (const Opset& opset : graph.opsets) add_word(opset.version);
    for (const Value* input : graph.inputs()) add_definition(input);
    for (const Value* constant : graph.constants()) {
      if (!constant->name.empty()) add_definition(constant);
    }
    for (const Node& node : graph) {
      add_word(node.id());
      add_address(node.name.data());
      for (const Value* operand : node.operands().first(stored_operand_count(node))) add_address(operand);
      for (const Value* result : node.results()) add_definition(result);
      for (const Attribute& attribute : node.attributes) {
        if (Graph* const* body = std::get_if<Graph*>(&attribute.value)) add(**body);
      }
    }
    for (const Value* output : graph.outputs()) add_address(output);
  }

 private:
  void add_word(uint64_t word) { hash = hash_word(word, hash); }
  void add_address(const void* address) { add_word(reinterpret_cast<uintptr_t>(address)); }

  void add_definition(const Value* value) {
    if (value == nullptr) return;
    add_word(uint64_t{value->id()} * 2 + (value->is_input() ? 1 : 0));
    add_address(value->name.data());
    add_word(value->name.size());
    add_address(value->declared.get());
  }
};

}  // namespace

std::optional<FileRange> FileState::range_of(std::string_view bytes) const { return range_in(file, bytes); }

void FileState::open_data_file(std::string_view location) {
  if (data_files.contains(location)) return;
  if (!file) fail("it has external data, which a model in memory cannot have");
  if (location.empty()) fail("its external data has no location");
  if (location[0] == '/' || location.find('\0') != std::string::npos ||
      fmt::format("/{}/", location).find("/../") != std::string::npos) {
    fail("its external data at '{}' is outside the model's folder", printable(location));
  }
  const std::string folder = folder_of(file->path());
  const std::string target = real_path(folder + std::string(location));
  const std::string real_folder = real_path(folder + ".");
  // A model cache links both the model and its data into one folder of blobs.
  if (!target.starts_with(real_folder == "/" ? real_folder : real_folder + "/") &&
      folder_of(target) != folder_of(real_path(file->path()))) {
    fail("its external data at '{}' is a link that leads outside the model's folder", printable(location));
  }
  if (data_files.size() == kManyFiles) allow_many_open_files();
  data_files.emplace(location, std::make_shared<const MappedFile>(target));
}

uint64_t fingerprint(const Model& model) {
  Fingerprint all;
  for (const Graph* graph : model.outermost_graphs()) all.add(*graph);
  return all.hash;
}

}  // namespace regraft::onnx
