#include "dialects/tflite/file_state.h"

#include <algorithm>
#include <functional>

#include "support/error.h"
#include "support/hash.h"

namespace regraft::tfl {
namespace {

/// An offset up to 1 means that the bytes are in the table itself.
std::string_view bytes_of(const Table& table, std::string_view contents, std::string_view inside,
                          std::string_view offset_field, std::string_view size_field) {
  const auto offset = static_cast<uint64_t>(table.integer(offset_field));
  const auto size = static_cast<uint64_t>(table.integer(size_field));
  if (offset <= 1) return table.bytes(inside);
  if (offset > contents.size() || size > contents.size() - offset) {
    fail("the file is cut short: it has {} bytes, and {} are expected at byte {}", contents.size(), size, offset);
  }
  return contents.substr(offset, size);
}

class Fingerprint {
 public:
  uint64_t hash = 0;

  void add(const Graph& graph) {
    add_text(graph.name);
    for (const Value* input : graph.inputs()) add(input);
    for (const Node& node : graph) {
      add_address(&node.op());
      add_address(node.is_new ? nullptr : node.source.data());
      add_word(node.operands().size());
      for (const Value* operand : node.operands()) add(operand);
      for (const Value* result : node.results()) add(result);
      for (const Attribute& attribute : node.attributes) add(attribute);
    }
    add_word(graph.outputs().size());
    for (const Value* output : graph.outputs()) add(output);
  }

 private:
  void add_word(uint64_t word) { hash = hash_word(word, hash); }
  void add_address(const void* address) { add_word(reinterpret_cast<uintptr_t>(address)); }
  void add_text(std::string_view text) { hash = hash_text(text, hash); }

  template <typename T>
  void add_items(const T* items, size_t count) {
    hash = hash_bytes(std::as_bytes(std::span(items, count)), hash);
  }

  void add(const Value* value) {
    if (value == nullptr) return add_word(0);
    add_address(value->declaration_source.data());
    add_address(value->declared.get());
    add_text(value->name);
    add_word(value->is_input() ? 1 : 2);
    const Tensor& constant = value->is_input() ? value->default_value : value->constant;
    if (!constant || value->producer() != nullptr) return;
    if (constant.file_range() != nullptr) return add_word(constant.file_range()->offset);
    // What is not in the file is a string, empty, or the sizes that a RESHAPE had in its options.
    const bool is_short = constant.dtype() == DType::kI32 && constant.size() <= Facts::kMostElements;
    is_short ? add_items(constant.bytes().data(), constant.bytes().size()) : add_address(value->data_source.data());
  }

  void add(const Attribute& attribute) {
    add_text(attribute.name);
    add_address(attribute.source.data());
    const AttributeValue& value = attribute.value;
    if (const auto* integer = std::get_if<int64_t>(&value)) add_items(integer, 1);
    if (const auto* number = std::get_if<double>(&value)) add_items(number, 1);
    if (const auto* text = std::get_if<std::string>(&value)) add_text(*text);
    if (const auto* list = std::get_if<std::vector<int64_t>>(&value)) add_items(list->data(), list->size());
    if (const auto* list = std::get_if<std::vector<double>>(&value)) add_items(list->data(), list->size());
    if (const auto* texts = std::get_if<std::vector<std::string>>(&value)) {
      for (const std::string& text : *texts) add_text(text);
    }
  }
};

}  // namespace

Table FileState::record(std::string_view source, std::string_view schema) const {
  const std::less<> before;
  const std::string_view contents = file ? file->contents() : std::string_view();
  const bool is_ours =
      !before(source.data(), contents.data()) && before(source.data(), contents.data() + contents.size());
  return Table(table_schema(schema), is_ours ? source.data() : nullptr);
}

bool FileState::has_buffers_outside() const {
  return std::ranges::any_of(buffers, [](const Table& each) { return each.integer("offset") > 1; });
}

bool FileState::has_metadata(std::string_view name) const {
  return std::ranges::any_of(root.tables("metadata"), [name](const Table& each) { return each.bytes("name") == name; });
}

FileRange FileState::buffer(int64_t index) const {
  if (index == 0 && buffers.empty()) return {file, 0, 0};
  if (index < 0 || index >= std::ssize(buffers)) fail("there is no buffer {}", index);
  const std::string_view bytes = bytes_of(buffers[index], file->contents(), "data", "offset", "size");
  return {file, bytes.empty() ? 0 : static_cast<uint64_t>(bytes.data() - file->contents().data()), bytes.size()};
}

std::string_view FileState::custom_options(const Table& op) const {
  return bytes_of(op, file->contents(), "custom_options", "large_custom_options_offset", "large_custom_options_size");
}

const Table& FileState::operator_code(const Table& op) const {
  const int64_t index = op.integer("opcode_index");
  if (index >= std::ssize(operator_codes)) fail("there is no operator code {}", index);
  return operator_codes[index];
}

const FileState& state_of(const Model& model) {
  static const FileState kNone;
  const auto* state = dynamic_cast<const FileState*>(model.format_state.get());
  return state != nullptr ? *state : kNone;
}

int64_t builtin_code(const Table& operator_code) {
  return std::max(operator_code.integer("deprecated_builtin_code"), operator_code.integer("builtin_code"));
}

uint64_t fingerprint(const Model& model) {
  Fingerprint all;
  for (const Graph* graph : model.outermost_graphs()) all.add(*graph);
  return all.hash;
}

}  // namespace regraft::tfl
