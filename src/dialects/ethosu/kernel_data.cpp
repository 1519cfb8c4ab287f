#include "dialects/ethosu/kernel_data.h"

#include <cstring>

namespace regraft::ethosu {
namespace {

constexpr int64_t kLargestWeightSum = 127 * 65536;
constexpr int64_t kLargestWeight = 255;

}  // namespace

ScaleBias ScaleBias::read(std::span<const std::byte> records, int64_t channel) {
  const std::byte* record = records.data() + channel * kBytes;
  uint64_t bias = 0;
  uint32_t multiplier = 0;
  std::memcpy(&bias, record, 5);
  std::memcpy(&multiplier, record + 5, 4);
  return {static_cast<int64_t>(bias << 24U) >> 24, {multiplier, std::to_integer<int>(record[9]) & 63}};
}

void ScaleBias::write(std::span<std::byte> records, int64_t channel) const {
  std::byte* record = records.data() + channel * kBytes;
  std::memcpy(record, &bias, 5);
  std::memcpy(record + 5, &scale.multiplier, 4);
  record[9] = static_cast<std::byte>(scale.shift);
}

bool weight_sums_fit(const Tensor& weights, int64_t zero_point) {
  const int64_t volume = weights.rank() == 0 || weights.size() == 0 ? 0 : weights.size() / weights.extents()[0];
  if (volume * kLargestWeight <= kLargestWeightSum) return true;
  const Tensor loaded = weights.loaded();
  const bool is_signed = is_signed_integer(weights.dtype());
  for (std::span<const uint8_t> rest = loaded.values<uint8_t>(); !rest.empty(); rest = rest.subspan(volume)) {
    int64_t sum = 0;
    for (const uint8_t code : rest.first(volume))
      sum += std::abs((is_signed ? static_cast<int8_t>(code) : code) - zero_point);
    if (sum > kLargestWeightSum) return false;
  }
  return true;
}

}  // namespace regraft::ethosu
