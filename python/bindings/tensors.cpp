// Tensors, to and from Python's buffers.
#include "bindings.h"

namespace regraft::python {
namespace {

/// Read-only elements, which a NumPy array holds on to. It depends on no model.
struct Buffer {
  Tensor storage;
};

int get_buffer(PyObject* self, Py_buffer* view, int flags) {
  const Tensor& tensor = nb::inst_ptr<Buffer>(self)->storage;
  const FileRange* range = tensor.file_range();
  const void* data = tensor.size() == 0 ? ""
                     : range != nullptr ? static_cast<const void*>(range->file->contents().data() + range->offset)
                                        : tensor.bytes().data();
  return PyBuffer_FillInfo(view, self, const_cast<void*>(data), static_cast<Py_ssize_t>(tensor.byte_size()), 1, flags);
}

bool is_packed(DType dtype) { return bit_width(dtype) < 8; }

/// A packed element gets a byte of its own, as in NumPy. A splat gives its one element.
Buffer buffer_of(const Tensor& tensor) {
  if (tensor.is_splat() && bit_width(tensor.dtype()) <= 64 && tensor.size() > 0) {
    Tensor element = Tensor::allocate(is_packed(tensor.dtype()) ? DType::kU8 : tensor.dtype(), {});
    element.set_code(0, tensor.code(0));
    return {element};
  }
  if (!is_packed(tensor.dtype())) return {tensor.file_range() != nullptr ? tensor : tensor.loaded()};
  const Tensor packed = tensor.loaded();
  Tensor codes = Tensor::allocate(DType::kU8, tensor.extents());
  for (int64_t i = 0; i < codes.size(); ++i) codes.set_code(i, packed.code(i));
  return {codes};
}

/// `elements` are bytes laid out as `buffer_of` gives them, or a list of strings.
Tensor make_tensor(const std::string& dtype_name, const nb::tuple& shape, nb::handle elements) {
  const DType dtype = to_dtype(dtype_name);
  Extents extents;
  for (const nb::handle size : shape) extents.push_back(nb::cast<int64_t>(size));
  if (dtype == DType::kString) {
    Tensor tensor = Tensor::allocate(dtype, extents);
    for (size_t i = 0; i < tensor.mutable_strings().size(); ++i) tensor.mutable_strings()[i] = to_bytes(elements[i]);
    return tensor;
  }
  const auto bytes = nb::cast<nb::bytes>(elements);
  Tensor given = Tensor::copy_of(is_packed(dtype) ? DType::kU8 : dtype, extents,
                                 std::as_bytes(std::span(bytes.c_str(), bytes.size())));
  if (!is_packed(dtype)) return given;
  Tensor tensor = Tensor::allocate(dtype, extents);
  for (int64_t i = 0; i < tensor.size(); ++i) tensor.set_code(i, given.code(i) & ((1U << bit_width(dtype)) - 1));
  return tensor;
}

}  // namespace

void bind_tensors(nb::module_& module) {
  static const PyType_Slot kSlots[] = {{Py_bf_getbuffer, reinterpret_cast<void*>(get_buffer)}, {0, nullptr}};
  const nb::class_<Buffer> buffer(module, "Buffer", nb::type_slots(kSlots));
  nb::class_<Tensor>(module, "Tensor")
      .def("dtype", [](const Tensor& tensor) { return from_text(to_string(tensor.dtype())); })
      .def("shape", [](const Tensor& tensor) { return list_of(tensor.extents(), from_dim); })
      .def("strings", [](const Tensor& tensor) { return list_of(tensor.strings(), from_text); })
      .def("buffer", buffer_of);
  module.def("make_tensor", make_tensor);
  module.def("short_dtype", [](const std::string& name) { return from_text(to_string(to_dtype(name))); });
}

}  // namespace regraft::python
