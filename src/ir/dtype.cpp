#include "ir/dtype.h"

#include <array>

namespace regraft {
namespace {

enum class Family : uint8_t { kOther, kFloat, kSigned, kUnsigned };
using Specials = Minifloat::Specials;

struct Description {
  std::string_view name;
  std::string_view long_name;
  int bits;
  Family family;
  Minifloat format{};
};

constexpr auto kDescriptions = std::to_array<Description>({
    {"?", "?", 0, Family::kOther},
    {"f32", "float32", 32, Family::kFloat},
    {"u8", "uint8", 8, Family::kUnsigned},
    {"i8", "int8", 8, Family::kSigned},
    {"u16", "uint16", 16, Family::kUnsigned},
    {"i16", "int16", 16, Family::kSigned},
    {"i32", "int32", 32, Family::kSigned},
    {"i64", "int64", 64, Family::kSigned},
    {"string", "str", 0, Family::kOther},
    {"bool", "bool", 8, Family::kOther},
    {"f16", "float16", 16, Family::kFloat, {5, 10, 15, Specials::kIeee}},
    {"f64", "float64", 64, Family::kFloat},
    {"u32", "uint32", 32, Family::kUnsigned},
    {"u64", "uint64", 64, Family::kUnsigned},
    {"c64", "complex64", 64, Family::kOther},
    {"c128", "complex128", 128, Family::kOther},
    {"bf16", "bfloat16", 16, Family::kFloat, {8, 7, 127, Specials::kIeee}},
    {"f8e4m3fn", "float8_e4m3fn", 8, Family::kFloat, {4, 3, 7, Specials::kNanAllOnes}},
    {"f8e4m3fnuz", "float8_e4m3fnuz", 8, Family::kFloat, {4, 3, 8, Specials::kNanNegativeZero}},
    {"f8e5m2", "float8_e5m2", 8, Family::kFloat, {5, 2, 15, Specials::kIeee}},
    {"f8e5m2fnuz", "float8_e5m2fnuz", 8, Family::kFloat, {5, 2, 16, Specials::kNanNegativeZero}},
    {"u4", "uint4", 4, Family::kUnsigned},
    {"i4", "int4", 4, Family::kSigned},
    {"f4e2m1", "float4_e2m1fn", 4, Family::kFloat, {2, 1, 1, Specials::kNone}},
    {"f8e8m0", "float8_e8m0fnu", 8, Family::kFloat},
    {"u2", "uint2", 2, Family::kUnsigned},
    {"i2", "int2", 2, Family::kSigned},
    {"f6e2m3", "float6_e2m3fn", 6, Family::kFloat, {2, 3, 1, Specials::kNone}},
    {"f6e3m2", "float6_e3m2fn", 6, Family::kFloat, {3, 2, 3, Specials::kNone}},
});

const Description& describe(DType dtype) { return kDescriptions[static_cast<size_t>(dtype)]; }

}  // namespace

DType dtype_from_number(int64_t number) {
  return number > 0 && number < std::ssize(kDescriptions) ? static_cast<DType>(number) : DType::kUnknown;
}

std::string_view to_string(DType dtype) { return describe(dtype).name; }

std::optional<DType> parse_dtype(std::string_view name) {
  for (size_t i = 1; i < kDescriptions.size(); ++i) {
    if (kDescriptions[i].name == name || kDescriptions[i].long_name == name) return static_cast<DType>(i);
  }
  return std::nullopt;
}

int bit_width(DType dtype) { return describe(dtype).bits; }
bool is_float(DType dtype) { return describe(dtype).family == Family::kFloat; }
bool is_signed_integer(DType dtype) { return describe(dtype).family == Family::kSigned; }
bool is_integer(DType dtype) { return is_signed_integer(dtype) || describe(dtype).family == Family::kUnsigned; }

const Minifloat* minifloat_of(DType dtype) {
  const Minifloat& format = describe(dtype).format;
  return format.exponent_bits > 0 ? &format : nullptr;
}

}  // namespace regraft
