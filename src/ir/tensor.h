#pragma once

#include <cstring>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "ir/type.h"
#include "support/function_ref.h"
#include "support/mapped_file.h"

namespace regraft {

/// An immutable array of known type. Copies share their storage, which is a range of a file, owned
/// bytes, one repeated element, or a computation that has not run yet.
///
/// Elements are row-major and little-endian; those narrower than a byte are packed from the lowest
/// bit up. A default-constructed tensor is null. Every factory throws an `Error` for a negative or
/// overflowing size.
class Tensor {
 public:
  /// A range of positions along one axis, with all of the others.
  struct Slab {
    size_t axis = 0;
    int64_t first = 0;
    int64_t count = 0;
  };

  struct Slicer {
    std::function<Tensor(const Slab&)> compute;

    /// Whether each slab of the outermost axis reads from all over an operand, as those of a transposition do.
    bool gathers;
  };

  Tensor() = default;

  /// Storage to be filled through `mutable_bytes`, `mutable_values` or the setters before the tensor
  /// is shared. Strings start empty and packed types zero; all else is uninitialized.
  static Tensor allocate(DType dtype, Extents extents);

  /// `range` must have exactly the tensor's size.
  static Tensor in_file(DType dtype, Extents extents, FileRange range);

  /// Every element is the only one of `element`.
  static Tensor splat(const Tensor& element, Extents extents);

  /// `compute` runs each time that the elements are loaded, and gives a tensor of this dtype and size.
  /// `depth` counts the deferred computations that it nests, itself included. `slicer` may be empty.
  static Tensor deferred(DType dtype, Extents extents, std::function<Tensor()> compute, int depth = 1,
                         Slicer slicer = {});

  template <typename T>
  static Tensor of(const Extents& extents, const std::vector<T>& values) {
    return copy_of(kDTypeOf<T>, extents, std::as_bytes(std::span(values)));
  }
  static Tensor copy_of(DType dtype, Extents extents, std::span<const std::byte> bytes);
  static Tensor scalar(DType dtype, double value);

  explicit operator bool() const { return storage_ != nullptr; }
  DType dtype() const { return dtype_; }
  const Extents& extents() const { return extents_; }
  int64_t rank() const { return std::ssize(extents_); }
  int64_t size() const { return size_; }
  Type type() const { return Type::tensor(dtype_, shape_of(extents_)); }

  /// The size of all elements when stored; for strings, of their text.
  uint64_t byte_size() const;

  /// The same elements under other extents. Nothing is read.
  Tensor reshaped(Extents extents) const;

  /// Where the elements lie in a file, so that they can be copied without being read; else null.
  const FileRange* file_range() const;
  bool is_splat() const;
  int deferred_depth() const;
  bool shares_storage_with(const Tensor& other) const { return storage_ == other.storage_; }

  /// An equal tensor whose elements are in memory for as long as it lives. This tensor does not
  /// keep them, so use it for whatever may be a weight.
  Tensor loaded() const;

  /// Loads a part without the rest, if `can_slice`.
  Tensor slice(const Slab& slab) const;
  bool can_slice() const;

  /// Whether many thin slabs of the outermost axis cost no more than the whole.
  bool slices_thinly() const;

  /// Loads the elements in order, those of a large tensor in several parts, until `visit` gives false. Returns what it
  /// gave last.
  bool for_each_block(FunctionRef<bool(const Tensor&)> visit) const;

  /// The elements, aligned. The first call loads them, and they stay for as long as the storage does.
  std::span<const std::byte> bytes() const;
  std::span<const std::string> strings() const;

  /// `T` must have the size of an element.
  template <typename T>
  std::span<const T> values() const {
    return {reinterpret_cast<const T*>(bytes().data()), static_cast<size_t>(size_)};
  }

  std::span<std::byte> mutable_bytes();
  std::span<std::string> mutable_strings();
  template <typename T>
  std::span<T> mutable_values() {
    return {reinterpret_cast<T*>(mutable_bytes().data()), static_cast<size_t>(size_)};
  }

  /// One element of any real or boolean type, read in place from a file or a splat. Slow: loops over
  /// weights use `values`. `integer` truncates floats and wraps u64.
  double number(int64_t index) const;
  int64_t integer(int64_t index) const;
  std::vector<int64_t> integers() const;

  /// Floats round to nearest; integers truncate and wrap.
  void set_number(int64_t index, double value);
  void set_integer(int64_t index, int64_t value);

  /// The stored bits of an element that has at most 64.
  uint64_t code(int64_t index) const;
  void set_code(int64_t index, uint64_t code);

 private:
  struct Storage;
  Tensor(DType dtype, Extents extents);

  DType dtype_ = DType::kUnknown;
  int64_t size_ = 0;
  Extents extents_;
  std::shared_ptr<Storage> storage_;
};

/// The same dtype, extents and bits, so 0.0 and -0.0 differ and a NaN equals itself.
bool identical(const Tensor& a, const Tensor& b);

}  // namespace regraft
