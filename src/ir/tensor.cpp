#include "ir/tensor.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "ir/tensor_storage.h"
#include "support/error.h"

namespace regraft {
namespace {

static_assert(std::endian::native == std::endian::little);

/// Up to this size a range is copied from the mapping, which saves a system call.
constexpr uint64_t kSmallRange = 4096;

/// Leaves room to count the bits of the widest element type in 64 bits.
constexpr int64_t kMostElements = int64_t{1} << 55;

constexpr int kE8M0Bias = 127;
constexpr uint64_t kE8M0Nan = 255;

int64_t truncated(double value) {
  if (value >= 0x1p63 && value < 0x1p64) return static_cast<int64_t>(static_cast<uint64_t>(value));
  return value >= -0x1p63 && value < 0x1p63 ? static_cast<int64_t>(value) : std::numeric_limits<int64_t>::min();
}

}  // namespace

Tensor::Tensor(DType dtype, Extents extents)
    : dtype_(dtype), size_(1), extents_(std::move(extents)), storage_(std::make_shared<Storage>()) {
  for (const int64_t extent : extents_) {
    if (extent < 0 || __builtin_mul_overflow(size_, std::max<int64_t>(extent, 1), &size_) || size_ > kMostElements) {
      fail("no tensor can have the shape {}", to_string(shape_of(extents_)));
    }
  }
  if (std::ranges::count(extents_, 0) > 0) size_ = 0;
}

Tensor Tensor::allocate(DType dtype, Extents extents) {
  Tensor tensor(dtype, std::move(extents));
  Storage& storage = *tensor.storage_;
  storage.in_memory = true;
  if (dtype == DType::kString) {
    storage.strings.resize(static_cast<size_t>(tensor.size_));
  } else {
    storage.bytes = std::make_unique_for_overwrite<std::byte[]>(tensor.byte_size());
    if (bit_width(dtype) < 8) std::ranges::fill(tensor.mutable_bytes(), std::byte{0});
  }
  return tensor;
}

Tensor Tensor::in_file(DType dtype, Extents extents, FileRange range) {
  Tensor tensor(dtype, std::move(extents));
  if (range.size != tensor.byte_size()) {
    fail("{} takes {} bytes, not {}", to_string(tensor.type()), tensor.byte_size(), range.size);
  }
  tensor.storage_->range = std::move(range);
  return tensor;
}

Tensor Tensor::splat(const Tensor& element, Extents extents) {
  Tensor tensor(element.dtype_, std::move(extents));
  tensor.storage_->repeated = element.loaded();
  return tensor;
}

Tensor Tensor::deferred(DType dtype, Extents extents, std::function<Tensor()> compute, int depth, Slicer slicer) {
  Tensor tensor(dtype, std::move(extents));
  tensor.storage_->compute = std::move(compute);
  tensor.storage_->depth = depth;
  tensor.storage_->slicer = std::move(slicer);
  tensor.storage_->computed_extents = tensor.extents_;
  return tensor;
}

Tensor Tensor::copy_of(DType dtype, Extents extents, std::span<const std::byte> bytes) {
  if (const Tensor expected(dtype, extents); bytes.size() != expected.byte_size()) {
    fail("{} takes {} bytes, not {}", to_string(expected.type()), expected.byte_size(), bytes.size());
  }
  Tensor tensor = allocate(dtype, std::move(extents));
  std::copy_n(bytes.data(), bytes.size(), tensor.mutable_bytes().data());
  return tensor;
}

Tensor Tensor::scalar(DType dtype, double value) {
  Tensor tensor = allocate(dtype, {});
  tensor.set_number(0, value);
  return tensor;
}

uint64_t Tensor::byte_size() const {
  const auto count = static_cast<uint64_t>(size_);
  if (dtype_ != DType::kString) return (count * static_cast<uint64_t>(bit_width(dtype_)) + 7) / 8;
  if (is_splat()) return count * storage_->repeated.byte_size();
  uint64_t total = 0;
  for (const std::string& text : strings()) total += text.size();
  return total;
}

Tensor Tensor::reshaped(Extents extents) const {
  Tensor tensor(dtype_, std::move(extents));
  if (tensor.size_ != size_) fail("cannot reshape {} to {}", to_string(type()), to_string(shape_of(tensor.extents_)));
  tensor.storage_ = storage_;
  return tensor;
}

const FileRange* Tensor::file_range() const { return storage_->range.file ? &storage_->range : nullptr; }
bool Tensor::is_splat() const { return static_cast<bool>(storage_->repeated); }
int Tensor::deferred_depth() const { return storage_->in_memory ? 0 : storage_->depth; }

Tensor Tensor::loaded() const {
  if (storage_->in_memory) return *this;
  if (storage_->compute) return storage_->compute().loaded().reshaped(extents_);
  Tensor copy = allocate(dtype_, extents_);
  if (size_ == 0) return copy;
  if (const FileRange* range = file_range(); range != nullptr && range->size <= kSmallRange) {
    std::memcpy(copy.mutable_bytes().data(), range->file->contents().data() + range->offset, range->size);
  } else if (range != nullptr) {
    range->file->read(range->offset, copy.mutable_bytes());
  } else if (dtype_ == DType::kString) {
    std::ranges::fill(copy.mutable_strings(), storage_->repeated.strings()[0]);
  } else if (bit_width(dtype_) < 8) {
    for (int64_t i = 0; i < size_; ++i) copy.set_code(i, code(0));
  } else {
    const std::span<std::byte> all = copy.mutable_bytes();
    std::ranges::copy(storage_->repeated.bytes(), all.begin());
    for (size_t filled = storage_->repeated.byte_size(); filled < all.size(); filled *= 2) {
      std::memcpy(all.data() + filled, all.data(), std::min(filled, all.size() - filled));
    }
  }
  return copy;
}

std::span<const std::byte> Tensor::bytes() const {
  if (!storage_->in_memory) {
    Tensor copy = loaded();
    if (copy.storage_.use_count() > 1 && dtype_ != DType::kString) copy = copy_of(dtype_, extents_, copy.bytes());
    storage_->bytes = std::move(copy.storage_->bytes);
    storage_->strings = copy.storage_->strings;
    storage_->in_memory = true;
    storage_->compute = nullptr;
    storage_->slicer = {};
  }
  return {storage_->bytes.get(), dtype_ == DType::kString ? 0 : byte_size()};
}

std::span<const std::string> Tensor::strings() const {
  if (!storage_->in_memory) bytes();
  return storage_->strings;
}

std::span<std::byte> Tensor::mutable_bytes() {
  return {storage_->bytes.get(), dtype_ == DType::kString ? 0 : byte_size()};
}
std::span<std::string> Tensor::mutable_strings() { return storage_->strings; }

uint64_t Tensor::code(int64_t index) const {
  if (is_splat()) return storage_->repeated.code(0);
  const auto width = static_cast<uint64_t>(bit_width(dtype_));
  if (width == 0 || width > 64) fail("the elements of {} are not plain numbers", to_string(type()));
  const FileRange* range = storage_->in_memory ? nullptr : file_range();
  const auto* data = range != nullptr
                         ? reinterpret_cast<const std::byte*>(range->file->contents().data() + range->offset)
                         : bytes().data();
  const uint64_t first = static_cast<uint64_t>(index) * width;
  uint64_t code = 0;
  std::memcpy(&code, data + first / 8, (first % 8 + width + 7) / 8);
  return width >= 8 ? code : (code >> (first % 8)) & ((1U << width) - 1);
}

void Tensor::set_code(int64_t index, uint64_t code) {
  const auto width = static_cast<uint64_t>(bit_width(dtype_));
  if (width == 0 || width > 64) fail("the elements of {} are not plain numbers", to_string(type()));
  const uint64_t first = static_cast<uint64_t>(index) * width;
  std::byte* place = storage_->bytes.get() + first / 8;
  const uint64_t length = (first % 8 + width + 7) / 8;
  if (width < 8) {
    const uint64_t mask = ((uint64_t{1} << width) - 1) << (first % 8);
    uint64_t neighbours = 0;
    std::memcpy(&neighbours, place, length);
    code = (neighbours & ~mask) | ((code << (first % 8)) & mask);
  }
  std::memcpy(place, &code, length);
}

double Tensor::number(int64_t index) const {
  if (dtype_ == DType::kU64) return static_cast<double>(code(index));
  if (!is_float(dtype_)) return static_cast<double>(integer(index));
  const uint64_t bits = code(index);
  if (dtype_ == DType::kF32) return std::bit_cast<float>(static_cast<uint32_t>(bits));
  if (dtype_ == DType::kF64) return std::bit_cast<double>(bits);
  if (const Minifloat* format = minifloat_of(dtype_)) return format->decode(static_cast<uint32_t>(bits));
  return bits == kE8M0Nan ? std::numeric_limits<double>::quiet_NaN()
                          : std::ldexp(1.0, static_cast<int>(bits) - kE8M0Bias);
}

int64_t Tensor::integer(int64_t index) const {
  if (is_float(dtype_)) return truncated(number(index));
  if (dtype_ == DType::kC64) fail("the elements of {} are not plain numbers", to_string(type()));
  const uint64_t bits = code(index);
  if (dtype_ == DType::kBool) return bits != 0 ? 1 : 0;
  const int unused = is_signed_integer(dtype_) ? 64 - bit_width(dtype_) : 0;
  return static_cast<int64_t>(bits << unused) >> unused;
}

std::vector<int64_t> Tensor::integers() const {
  std::vector<int64_t> result(static_cast<size_t>(size_));
  for (int64_t i = 0; i < size_; ++i) result[static_cast<size_t>(i)] = integer(i);
  return result;
}

void Tensor::set_number(int64_t index, double value) {
  if (dtype_ == DType::kF32 || dtype_ == DType::kC64) {
    set_code(index, std::bit_cast<uint32_t>(static_cast<float>(value)));
  } else if (dtype_ == DType::kF64) {
    set_code(index, std::bit_cast<uint64_t>(value));
  } else if (const Minifloat* format = minifloat_of(dtype_)) {
    set_code(index, format->encode(value));
  } else if (dtype_ == DType::kF8E8M0) {
    const double exponent = std::max(std::round(std::log2(value)) + kE8M0Bias, 0.0);
    set_code(index, exponent < kE8M0Nan ? static_cast<uint64_t>(exponent) : kE8M0Nan);
  } else {
    set_code(index,
             dtype_ == DType::kBool ? static_cast<uint64_t>(value != 0) : static_cast<uint64_t>(truncated(value)));
  }
}

void Tensor::set_integer(int64_t index, int64_t value) {
  if (is_integer(dtype_)) {
    set_code(index, static_cast<uint64_t>(value));
  } else {
    set_number(index, static_cast<double>(value));
  }
}

}  // namespace regraft
