#include "ir/text/spelling.h"

#include <algorithm>
#include <charconv>

#include "support/lexer.h"
#include "support/text.h"

namespace regraft::text {
namespace {

/// The shortest text that reads back as the same number, and not as an integer.
template <typename Float>
std::string spell_float(Float number) {
  char buffer[32];
  const std::string text(buffer, std::to_chars(buffer, buffer + sizeof buffer, number).ptr);
  return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

std::string spell_element(const Tensor& tensor, int64_t index) {
  const DType dtype = tensor.dtype();
  if (dtype == DType::kString) return string_literal(tensor.strings()[index]);
  if (dtype == DType::kBool) return tensor.integer(index) != 0 ? "true" : "false";
  if (dtype == DType::kU64) return std::to_string(tensor.code(index));
  if (dtype == DType::kF64) return spell_float(tensor.number(index));
  if (is_float(dtype)) return spell_float(static_cast<float>(tensor.number(index)));
  return std::to_string(tensor.integer(index));
}

template <typename Spell>
std::string spell_list(size_t count, const Spell& spell) {
  std::string items;
  for (size_t i = 0; i < count; ++i) add_item(items, spell(i));
  return '[' + items + ']';
}

std::string spell_elements(const Tensor& tensor) {
  return spell_list(tensor.size(), [&tensor](size_t i) { return spell_element(tensor, static_cast<int64_t>(i)); });
}

bool is_uniform(const Tensor& tensor) {
  const bool strings = tensor.dtype() == DType::kString;
  for (int64_t i = 1; i < tensor.size(); ++i) {
    if (strings ? tensor.strings()[i] != tensor.strings()[0] : tensor.code(i) != tensor.code(0)) return false;
  }
  return true;
}

std::string spell_contents(const Tensor& tensor) {
  const DType dtype = tensor.dtype();
  if (dtype == DType::kC64 || dtype == DType::kC128) {
    const DType part = dtype == DType::kC64 ? DType::kF32 : DType::kF64;
    return spell_elements(Tensor::copy_of(part, {2 * tensor.size()}, tensor.loaded().bytes()));
  }
  if (tensor.is_splat() && tensor.size() > 1 && dtype != DType::kString) return spell_element(tensor, 0);
  const Tensor loaded = tensor.loaded();
  const bool single = loaded.rank() == 0 || (loaded.size() > 1 && is_uniform(loaded));
  return single ? spell_element(loaded, 0) : spell_elements(loaded);
}

std::string spell_word(std::string_view word) { return is_plain_name(word) ? std::string(word) : string_literal(word); }

}  // namespace

bool is_reserved(std::string_view word) {
  constexpr std::string_view kReserved[] = {"_",   "after", "as",    "false",    "graph",  "inf",
                                            "nan", "none",  "opset", "overload", "return", "true"};
  return std::ranges::find(kReserved, word) != std::end(kReserved);
}

std::string spell_name(std::string_view name) { return is_reserved(name) ? string_literal(name) : spell_word(name); }

std::string spell_op(const Op& op, std::string_view dialect) {
  const bool plain = op.dialect != nullptr || (op.domain != dialect && is_plain_name(op.domain));
  const bool quoted = !plain || op.name.find('.') != std::string::npos;
  std::string name = quoted ? string_literal(op.name) : spell_name(op.name);
  return op.domain == dialect ? name : spell_name(op.domain) + '.' + name;
}

std::string spell_literal(const Tensor& tensor) {
  return tensor.rank() == 0 ? spell_element(tensor, 0) : spell_elements(tensor);
}

std::string spell_constant(const Tensor& tensor, std::shared_ptr<const Quantization> quantization) {
  Type type = tensor.type();
  type.quantization = std::move(quantization);
  return to_string(type) + ' ' + spell_contents(tensor);
}

std::string spell_attribute(const AttributeValue& value) {
  if (const auto* integer = std::get_if<int64_t>(&value)) return std::to_string(*integer);
  if (const auto* number = std::get_if<double>(&value)) return spell_float(static_cast<float>(*number));
  if (const auto* string = std::get_if<std::string>(&value)) return string_literal(*string);
  if (const auto* tensor = std::get_if<Tensor>(&value)) return spell_constant(*tensor);
  if (const auto* type = std::get_if<Type>(&value)) return "type " + to_string(*type);
  if (const auto* list = std::get_if<std::vector<int64_t>>(&value)) {
    return spell_list(list->size(), [list](size_t i) { return std::to_string((*list)[i]); });
  }
  if (const auto* list = std::get_if<std::vector<double>>(&value)) {
    if (list->empty()) return "floats []";
    return spell_list(list->size(), [list](size_t i) { return spell_float(static_cast<float>((*list)[i])); });
  }
  if (const auto* list = std::get_if<std::vector<std::string>>(&value)) {
    if (list->empty()) return "strings []";
    return spell_list(list->size(), [list](size_t i) { return string_literal((*list)[i]); });
  }
  return '@' + spell_name(std::get<AttributeReference>(value).name);
}

}  // namespace regraft::text
