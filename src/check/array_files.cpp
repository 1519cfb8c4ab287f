#include "check/array_files.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "support/error.h"
#include "support/npz.h"
#include "support/text.h"
#include "support/utf8.h"

namespace regraft {
namespace {

struct NumpyType {
  DType dtype;
  char kind;
};

constexpr NumpyType kNumpyTypes[] = {
    {DType::kBool, 'b'}, {DType::kI8, 'i'},  {DType::kI16, 'i'}, {DType::kI32, 'i'},  {DType::kI64, 'i'},
    {DType::kU8, 'u'},   {DType::kU16, 'u'}, {DType::kU32, 'u'}, {DType::kU64, 'u'},  {DType::kF16, 'f'},
    {DType::kF32, 'f'},  {DType::kF64, 'f'}, {DType::kC64, 'c'}, {DType::kC128, 'c'},
};

/// The type in which NumPy holds every element of `dtype`.
NumpyType carrier_of(DType dtype) {
  const auto* found = std::ranges::find(kNumpyTypes, dtype, &NumpyType::dtype);
  if (found != std::end(kNumpyTypes)) return *found;
  if (is_float(dtype)) return {DType::kF32, 'f'};
  return is_signed_integer(dtype) ? NumpyType{DType::kI8, 'i'} : NumpyType{DType::kU8, 'u'};
}

Tensor converted(const Tensor& tensor, DType dtype) {
  if (tensor.dtype() == dtype) return tensor;
  Tensor result = Tensor::allocate(dtype, tensor.extents());
  for (int64_t i = 0; i < tensor.size(); ++i) result.set_number(i, tensor.number(i));
  return result;
}

/// NumPy pads strings with zeros.
Tensor strings_of(const NumpyArray& array) {
  Tensor tensor = Tensor::allocate(DType::kString, array.shape);
  const char* item = array.data.data();
  for (std::string& text : tensor.mutable_strings()) {
    text.assign(item, array.item_size);
    item += array.item_size;
    if (array.kind == 'U') {
      std::u32string wide(text.size() / sizeof(char32_t), 0);
      std::memcpy(wide.data(), text.data(), text.size());
      text = to_utf8(wide);
    }
    text.erase(text.find_last_not_of('\0') + 1);
  }
  return tensor;
}

Tensor tensor_of(const NumpyArray& array) {
  if (array.kind == 'S' || array.kind == 'U') return strings_of(array);
  for (const auto [dtype, kind] : kNumpyTypes) {
    if (kind != array.kind || static_cast<size_t>(bit_width(dtype)) != 8 * array.item_size) continue;
    Tensor tensor = Tensor::copy_of(dtype, array.shape, std::as_bytes(std::span(array.data)));
    if (dtype == DType::kBool) {
      for (uint8_t& byte : tensor.mutable_values<uint8_t>()) byte = byte != 0 ? 1 : 0;
    }
    return tensor;
  }
  fail("its dtype {}{} is not supported", array.kind, array.item_size);
}

NumpyArray array_of_strings(const std::string& name, const Tensor& tensor) {
  std::vector<std::u32string> texts;
  size_t longest = 1;
  for (const std::string& text : tensor.strings())
    longest = std::max(longest, texts.emplace_back(to_utf32(text)).size());
  NumpyArray array{name, 'U', longest * sizeof(char32_t), tensor.extents(), {}};
  for (std::u32string& text : texts) {
    text.resize(longest);
    array.data.append(reinterpret_cast<const char*>(text.data()), array.item_size);
  }
  return array;
}

NumpyArray array_of(const std::string& name, const Tensor& tensor) {
  if (tensor.dtype() == DType::kString) return array_of_strings(name, tensor);
  const auto [dtype, kind] = carrier_of(tensor.dtype());
  const Tensor carried = converted(tensor.loaded(), dtype);
  return {name, kind, static_cast<size_t>(bit_width(dtype) / 8), tensor.extents(),
          std::string(reinterpret_cast<const char*>(carried.bytes().data()), carried.bytes().size())};
}

}  // namespace

NamedTensors load_inputs(const std::string& path, const Model& model) {
  std::unordered_map<std::string_view, DType> dtypes;
  for (const Value* input : model.graph().inputs()) dtypes.emplace(input->name, input->type.dtype);
  NamedTensors tensors;
  for (const NumpyArray& array : read_npz(path)) {
    try {
      Tensor tensor = tensor_of(array);
      const DType wanted = dtypes.contains(array.name) ? dtypes[array.name] : DType::kUnknown;
      if ((is_float(wanted) || is_integer(wanted)) && carrier_of(wanted).dtype == tensor.dtype()) {
        const Tensor narrow = converted(tensor, wanted);
        if (is_integer(wanted) && !identical(converted(narrow, tensor.dtype()), tensor)) {
          fail("{} cannot hold its elements", to_string(wanted));
        }
        tensor = narrow;
      }
      tensors.emplace_back(array.name, std::move(tensor));
    } catch (const Error& error) {
      fail("{}: cannot read the array '{}': {}", printable(path), printable(array.name), error.what());
    }
  }
  return tensors;
}

Tensor load_array(const std::string& path, std::string_view name) {
  if (path.ends_with(".npy")) return tensor_of(read_npy(path));
  const std::vector<NumpyArray> arrays = read_npz(path);
  const auto found = arrays.size() == 1 ? arrays.begin() : std::ranges::find(arrays, name, &NumpyArray::name);
  if (found == arrays.end()) fail("{}: it has no array '{}'", printable(path), printable(name));
  return tensor_of(*found);
}

void save_arrays(const std::string& path, const NamedTensors& tensors) {
  std::vector<NumpyArray> arrays;
  std::unordered_set<std::string_view> written;
  for (const auto& [name, tensor] : tensors) {
    if (written.insert(name).second) arrays.push_back(array_of(name, tensor));
  }
  write_npz(path, std::move(arrays));
}

}  // namespace regraft
