#include "pipelines/given_tensor.h"

#include <charconv>
#include <cmath>

#include "check/array_files.h"
#include "support/commas.h"
#include "support/error.h"
#include "support/text.h"

namespace regraft {
namespace {

bool is_exact(DType dtype) { return is_integer(dtype) || dtype == DType::kBool; }

/// Floats may round, but not overflow.
void store(Tensor& tensor, int64_t index, double number) {
  const bool is_in_range = !is_exact(tensor.dtype()) || std::abs(number) < 0x1p63;
  if (is_in_range) tensor.set_number(index, number);
  if (!is_in_range || (is_exact(tensor.dtype()) ? tensor.number(index) != number
                                                : std::isfinite(number) && !std::isfinite(tensor.number(index)))) {
    fail("{} cannot hold {}", to_string(tensor.dtype()), number);
  }
}

void store(Tensor& tensor, int64_t index, int64_t number) {
  if (!is_exact(tensor.dtype())) return store(tensor, index, static_cast<double>(number));
  tensor.set_integer(index, number);
  if (tensor.integer(index) != number || (number < 0 && !is_signed_integer(tensor.dtype())))
    fail("{} cannot hold {}", to_string(tensor.dtype()), number);
}

template <typename T>
bool parse(std::string_view text, T& number) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size();
}

void store(Tensor& tensor, int64_t index, std::string_view word) {
  if (word == "true" || word == "false") return store(tensor, index, int64_t{word == "true" ? 1 : 0});
  if (int64_t integer = 0; is_exact(tensor.dtype()) && parse(word, integer)) return store(tensor, index, integer);
  if (double real = 0; parse(word, real)) return store(tensor, index, real);
  fail("'{}' is no number, and no .npy or .npz file", printable(word));
}

Tensor allocate_numbers(DType dtype, Extents extents) {
  if (!is_exact(dtype) && !is_float(dtype)) fail("it takes a file of {}", to_string(dtype));
  return Tensor::allocate(dtype, std::move(extents));
}

Tensor from_text(std::string_view text, const Type& type) {
  const bool has_brackets = text.starts_with('[') && text.ends_with(']');
  const std::vector<std::string_view> words = split_at_commas(has_brackets ? text.substr(1, text.size() - 2) : text);
  Tensor list = allocate_numbers(type.dtype, {std::ssize(words)});
  for (int64_t i = 0; i < list.size(); ++i) store(list, i, words[static_cast<size_t>(i)]);
  const std::optional<Extents> extents = type.extents();
  if (has_brackets || words.size() != 1)
    return extents && element_count(*type.shape).is(list.size()) ? list.reshaped(*extents) : list;
  if (type.shape && !extents) fail("a number cannot fill {}\nhelp: set its shape with --input-shape", to_string(type));
  return Tensor::splat(list.reshaped({}), extents.value_or(Extents()));
}

Tensor converted(const Tensor& tensor, DType dtype) {
  if (tensor.dtype() == dtype) return tensor;
  if (!is_exact(tensor.dtype()) && !is_float(tensor.dtype())) fail("the file holds {}", to_string(tensor.type()));
  Tensor result = allocate_numbers(dtype, tensor.extents());
  for (int64_t i = 0; i < tensor.size(); ++i) {
    if (is_signed_integer(tensor.dtype())) {
      store(result, i, tensor.integer(i));
    } else {
      store(result, i, tensor.number(i));
    }
  }
  return result;
}

}  // namespace

Tensor given_tensor(std::string_view text, std::string_view name, const Type& type) {
  try {
    if (!type.is_tensor() || type.dtype == DType::kUnknown) fail("it is {}", to_string(type));
    const bool is_file = text.ends_with(".npy") || text.ends_with(".npz");
    Tensor tensor = is_file ? converted(load_array(std::string(text), name), type.dtype) : from_text(text, type);
    if (type.shape && equal(*type.shape, shape_of(tensor.extents())) == Answer::kNo)
      fail("it is {}, and the value {}", to_string(type), to_string(tensor.type()));
    return tensor;
  } catch (const Error& error) {
    fail("cannot fix the input '{}': {}", printable(name), error.what());
  }
}

}  // namespace regraft
