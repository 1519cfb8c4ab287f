#include "dialects/onnx/ops/math/convert.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "ir/stand_in.h"
#include "kernels/elementwise.h"
#include "support/error.h"

namespace regraft::onnx::math {
namespace {

template <typename From, typename To>
void copy_as(const Tensor& source, Tensor& target) {
  To* next = target.mutable_values<To>().data();
  for (const From value : source.values<From>()) *next++ = static_cast<To>(value);  // NOLINT(*-signed-char-misuse)
}

void widen_bf16(std::span<const uint16_t> codes, float* next) {
  for (const uint32_t code : codes) *next++ = std::bit_cast<float>(code << 16U);
}

void narrow_to_bf16(std::span<const float> values, uint16_t* next) {
  const Minifloat& format = *minifloat_of(DType::kBF16);
  for (const float value : values) {
    const auto bits = std::bit_cast<uint32_t>(value);
    const uint32_t exponent = (bits >> 23U) & 0xFFU;
    const bool ordinary = exponent > 0 && exponent < 0xFE;
    *next++ = ordinary ? (bits + 0x7FFFU + ((bits >> 16U) & 1U)) >> 16U : format.encode(value);
  }
}

Tensor widen(const Tensor& source) {
  const DType dtype = working_dtype(source.dtype());
  if (dtype == source.dtype()) return source;
  Tensor wide = Tensor::allocate(dtype, source.extents());
  switch (source.dtype()) {
    case DType::kI8: copy_as<int8_t, int64_t>(source, wide); break;
    case DType::kU8: copy_as<uint8_t, int64_t>(source, wide); break;
    case DType::kI32: copy_as<int32_t, int64_t>(source, wide); break;
    case DType::kBool:
      std::ranges::transform(source.values<uint8_t>(), wide.mutable_values<int64_t>().begin(),
                             [](uint8_t byte) { return byte != 0 ? 1 : 0; });
      break;
    case DType::kBF16: widen_bf16(source.values<uint16_t>(), wide.mutable_values<float>().data()); break;
    case DType::kF16:
      kernels::widen_f16(source.values<uint16_t>().data(), wide.mutable_values<float>().data(), source.size());
      break;
    default:
      for (int64_t i = 0; i < source.size(); ++i) {
        dtype == DType::kI64 ? wide.set_integer(i, source.integer(i)) : wide.set_number(i, source.number(i));
      }
  }
  return wide;
}

/// From a working type to f32, f64 or bool.
template <typename To>
Tensor convert_wide(const Tensor& wide) {
  if (wide.dtype() == kDTypeOf<To>) return wide;
  Tensor target = Tensor::allocate(kDTypeOf<To>, wide.extents());
  switch (wide.dtype()) {
    case DType::kF32: copy_as<float, To>(wide, target); break;
    case DType::kF64: copy_as<double, To>(wide, target); break;
    case DType::kI64: copy_as<int64_t, To>(wide, target); break;
    default: copy_as<uint64_t, To>(wide, target);
  }
  return target;
}

/// Wider types go through f32 and so round twice, as they do in ONNX Runtime.
Tensor narrow_floats(const Tensor& floats, DType dtype, bool saturate) {
  Tensor target = Tensor::allocate(dtype, floats.extents());
  const std::span<const float> values = floats.values<float>();
  if (dtype == DType::kF16) {
    kernels::narrow_to_f16(values.data(), target.mutable_values<uint16_t>().data(), target.size());
  } else if (dtype == DType::kBF16) {
    narrow_to_bf16(values, target.mutable_values<uint16_t>().data());
  } else {
    const Minifloat& format = *minifloat_of(dtype);
    for (int64_t i = 0; i < target.size(); ++i) {
      if (std::isnan(values[i]) && format.specials == Minifloat::Specials::kNone)
        fail("{} has no NaN", to_string(dtype));
      target.set_code(i, format.encode(values[i], saturate));
    }
  }
  return target;
}

/// Floats as 64-bit integers that `dtype` can hold.
Tensor truncate(const Reals& values, DType dtype) {
  const bool is_signed = is_signed_integer(dtype);
  const double end = std::ldexp(1.0, bit_width(dtype) - (is_signed ? 1 : 0));
  const double lowest = is_signed ? -end : 0;
  // Runtimes differ on whether a fraction rounds or truncates to a packed integer.
  const bool packed = bit_width(dtype) < 8;
  Tensor target = Tensor::allocate(DType::kI64, values.extents());
  const std::span<int64_t> integers = target.mutable_values<int64_t>();
  for (int64_t i = 0; i < values.size(); ++i) {
    const double whole = std::trunc(values[i]);
    if (std::isnan(whole) || whole < lowest || whole >= end || (packed && whole != values[i])) {
      const std::optional<int64_t> stand_in = is_signed ? StandIn::for_signed(bit_width(dtype)) : std::nullopt;
      if (!stand_in) fail("the conversion of {} to {} is undefined", values[i], to_string(dtype));
      integers[i] = *stand_in;
      continue;
    }
    integers[i] = is_signed ? static_cast<int64_t>(whole) : static_cast<int64_t>(static_cast<uint64_t>(whole));
  }
  return target;
}

Tensor wrap_integers(const Tensor& wide, DType dtype) {
  if (wide.dtype() == dtype) return wide;
  Tensor target = Tensor::allocate(dtype, wide.extents());
  switch (bit_width(dtype)) {
    case 8: copy_as<uint64_t, uint8_t>(wide, target); break;
    case 16: copy_as<uint64_t, uint16_t>(wide, target); break;
    case 32: copy_as<uint64_t, uint32_t>(wide, target); break;
    case 64: copy_as<uint64_t, uint64_t>(wide, target); break;
    default:
      for (int64_t i = 0; i < wide.size(); ++i) target.set_integer(i, wide.integer(i));
  }
  return target;
}

}  // namespace

DType working_dtype(DType dtype) {
  if (dtype == DType::kF64 || dtype == DType::kU64) return dtype;
  if (is_float(dtype)) return DType::kF32;
  if (!is_integer(dtype) && dtype != DType::kBool) fail("computing with {} is not implemented", to_string(dtype));
  return DType::kI64;
}

Tensor convert(const Tensor& tensor, DType dtype, bool saturate) {
  if (tensor.dtype() == dtype) return tensor;
  const Tensor wide = widen(tensor);
  if (dtype == DType::kF32) return convert_wide<float>(wide);
  if (dtype == DType::kF64) return convert_wide<double>(wide);
  if (dtype == DType::kBool) return convert_wide<bool>(wide);
  if (minifloat_of(dtype) != nullptr) return narrow_floats(convert_wide<float>(wide), dtype, saturate);
  if (!is_integer(dtype)) fail("conversion to {} is not implemented", to_string(dtype));
  return wrap_integers(is_float(wide.dtype()) ? truncate(Reals(wide), dtype) : wide, dtype);
}

std::pair<double, double> integer_range(DType dtype) {
  const double count = std::ldexp(1.0, bit_width(dtype));
  return is_signed_integer(dtype) ? std::pair(-count / 2, count / 2 - 1) : std::pair(0.0, count - 1);
}

Tensor zeros(DType dtype, Extents extents) {
  Tensor tensor = Tensor::allocate(dtype, std::move(extents));
  std::ranges::fill(tensor.mutable_bytes(), std::byte{0});
  return tensor;
}

void set_converted(Evaluation& call, size_t result, const Tensor& elements) {
  if (!call.has_result(result)) return;
  call.set(result, convert(elements, call.result_type(result).dtype).reshaped(call.result_extents(result)));
}

bool set_if_empty(Evaluation& call) {
  for (size_t i = 0; i < call.result_count(); ++i) {
    if (call.has_result(i) && std::ranges::count(call.result_extents(i), 0) == 0) return false;
  }
  for (size_t i = 0; i < call.result_count(); ++i) {
    if (call.has_result(i)) call.allocate(i);
  }
  return true;
}

}  // namespace regraft::onnx::math
