#include "dialects/tf/dtypes.h"

#include <algorithm>

namespace regraft::tf {
namespace {

constexpr uint32_t kResource = 20;

constexpr Encoding kEncodings[] = {
    {DType::kF32, 1, 5},    {DType::kF64, 2, 6},    {DType::kI32, 3, 7},    {DType::kU8, 4, 7},
    {DType::kI16, 5, 7},    {DType::kI8, 6, 7},     {DType::kString, 7, 8}, {DType::kC64, 8, 9},
    {DType::kI64, 9, 10},   {DType::kBool, 10, 11}, {DType::kBF16, 14, 13}, {DType::kU16, 17, 7},
    {DType::kC128, 18, 12}, {DType::kF16, 19, 13},  {DType::kU32, 22, 16},  {DType::kU64, 23, 17},
};

}  // namespace

const Encoding* encoding_of(DType dtype) {
  const Encoding* found = std::ranges::find(kEncodings, dtype, &Encoding::dtype);
  return found != std::end(kEncodings) ? found : nullptr;
}

std::optional<Type> type_of_code(uint64_t code) {
  if (code == kResource) return Type{Type::Kind::kOpaque};
  const Encoding* found = std::ranges::find(kEncodings, code, &Encoding::code);
  return found != std::end(kEncodings) ? std::optional(Type::tensor(found->dtype)) : std::nullopt;
}

std::optional<uint32_t> code_of_type(const Type& type) {
  if (type.kind == Type::Kind::kOpaque) return kResource;
  const Encoding* encoding = type.is_tensor() ? encoding_of(type.dtype) : nullptr;
  return encoding != nullptr ? std::optional(encoding->code) : std::nullopt;
}

}  // namespace regraft::tf
