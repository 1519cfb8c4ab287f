#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "support/minifloat.h"

namespace regraft {

/// Element types, numbered as in ONNX, the canonical dialect.
enum class DType : uint8_t {
  kUnknown,
  kF32,
  kU8,
  kI8,
  kU16,
  kI16,
  kI32,
  kI64,
  kString,
  kBool,
  kF16,
  kF64,
  kU32,
  kU64,
  kC64,
  kC128,
  kBF16,
  kF8E4M3FN,
  kF8E4M3FNUZ,
  kF8E5M2,
  kF8E5M2FNUZ,
  kU4,
  kI4,
  kF4E2M1,
  kF8E8M0,
  kU2,
  kI2,
  kF6E2M3,
  kF6E3M2,
};

/// `kUnknown` if no type has this number.
DType dtype_from_number(int64_t number);

/// The short name, such as "f32".
std::string_view to_string(DType dtype);

/// Reads a short name or NumPy's ("float32").
std::optional<DType> parse_dtype(std::string_view name);

/// Bits that an element takes in storage; 0 for strings.
int bit_width(DType dtype);

bool is_float(DType dtype);
bool is_integer(DType dtype);
bool is_signed_integer(DType dtype);

/// The encoding of a float narrower than f32; null for other types and for f8e8m0, which is an exponent alone.
const Minifloat* minifloat_of(DType dtype);

/// The element type that C++ type `T` holds.
template <typename T>
inline constexpr DType kDTypeOf = DType::kUnknown;
// clang-format off
template <> inline constexpr DType kDTypeOf<bool> = DType::kBool;
template <> inline constexpr DType kDTypeOf<float> = DType::kF32;
template <> inline constexpr DType kDTypeOf<double> = DType::kF64;
template <> inline constexpr DType kDTypeOf<int8_t> = DType::kI8;
template <> inline constexpr DType kDTypeOf<int16_t> = DType::kI16;
template <> inline constexpr DType kDTypeOf<int32_t> = DType::kI32;
template <> inline constexpr DType kDTypeOf<int64_t> = DType::kI64;
template <> inline constexpr DType kDTypeOf<uint8_t> = DType::kU8;
template <> inline constexpr DType kDTypeOf<uint16_t> = DType::kU16;
template <> inline constexpr DType kDTypeOf<uint32_t> = DType::kU32;
template <> inline constexpr DType kDTypeOf<uint64_t> = DType::kU64;
// clang-format on

/// Whether `Tensor::number` can read its elements.
inline bool holds_numbers(DType dtype) { return is_float(dtype) || is_integer(dtype) || dtype == DType::kBool; }

}  // namespace regraft
