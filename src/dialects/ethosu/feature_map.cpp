#include "dialects/ethosu/feature_map.h"

#include <algorithm>

#include "ir/evaluation.h"
#include "support/error.h"
#include "support/text.h"

namespace regraft::ethosu {
namespace {

constexpr int64_t kBlock = 16;
constexpr int64_t kPlainEntries = 256;
constexpr int64_t kInterpolatedEntries = 512;

int64_t lowest_of(DType dtype) { return is_signed_integer(dtype) ? -(int64_t{1} << (bit_width(dtype) - 1)) : 0; }
int64_t highest_of(DType dtype) { return lowest_of(dtype) + (int64_t{1} << bit_width(dtype)) - 1; }

/// Calls `visit` with a number of the C++ type that holds `dtype`.
template <typename Visit>
void with_element_type(DType dtype, const Visit& visit) {
  switch (dtype) {
    case DType::kI8: return visit(int8_t{});
    case DType::kU8: return visit(uint8_t{});
    case DType::kI16: return visit(int16_t{});
    default: return visit(int32_t{});
  }
}

/// Visits the stored offset of each element, in NHWC order.
template <typename Visit>
void for_each_offset(const FeatureMap& map, const Visit& visit) {
  for (int64_t y = 0; y < map.height; ++y) {
    for (int64_t x = 0; x < map.width; ++x) {
      for (int64_t channel = 0; channel < map.channels; ++channel) visit(map.offset(y, x, channel));
    }
  }
}

void read_encoding(const Call& call, const std::string& role, FeatureMap& map) {
  require_dtype(role, map.dtype, {DType::kI8, DType::kU8, DType::kI16, DType::kI32});
  map.is_blocked = choice(call, role + "_layout", {"NHWC", "NHCWB16"}) == "NHCWB16";
  map.scale = static_cast<float>(call.float_attribute(role + "_scale"));
  map.zero_point = call.int_attribute(role + "_zero_point");
  if (!std::isfinite(map.scale) || map.scale <= 0) fail("{}_scale is {}, and must be positive", role, map.scale);
}

void check_zero_point(const FeatureMap& map, std::string_view role, DType dtype) {
  const bool fits = map.zero_point >= lowest_of(dtype) && map.zero_point <= highest_of(dtype);
  if (map.zero_point != 0 && (!fits || dtype == DType::kI32))
    fail("an {} of {} cannot have the zero point {}", role, to_string(dtype), map.zero_point);
}

void check_sizes(const FeatureMap& map, std::string_view role) {
  for (const int64_t size : {map.height, map.width, map.channels}) {
    if (size < 1 || size > kLargestSize) fail("the {} has the size {}; it must be 1 to {}", role, size, kLargestSize);
  }
}

/// A word holds the value at the start of a step of 128 inputs, and in its upper half the rise over that step.
int64_t interpolate(std::span<const int64_t> table, int64_t input) {
  const int64_t word = table[static_cast<size_t>(kInterpolatedEntries / 2 + (input >> 7))];
  const int64_t base = static_cast<int16_t>(word);
  const int64_t slope = (word - base) >> 16;
  return std::clamp<int64_t>(base + ((slope * (input & 127) + 64) >> 7), INT16_MIN, INT16_MAX);
}

}  // namespace

OperandTypes operand_types(const Inference& call) {
  const Op& op = call.node().op();
  if (std::cmp_greater(call.operand_count(), op.max_operands) || call.result_count() != 1 || !call.has_result(0))
    fail("it takes {} operands, and has one result", op.max_operands);
  for (const Attribute& attribute : call.node().attributes) {
    if (op.find_attribute(attribute.name) == nullptr) fail("it has no attribute '{}'", printable(attribute.name));
  }
  OperandTypes types(static_cast<size_t>(op.max_operands));
  for (size_t i = 0; i < types.size(); ++i) {
    if (call.has_operand(i) || i + 1 < types.size()) types[i] = call.type(i);
  }
  return types;
}

OperandTypes operand_types(const Evaluation& call) {
  OperandTypes types(static_cast<size_t>(call.node().op().max_operands));
  for (size_t i = 0; i < types.size(); ++i) {
    if (call.has_operand(i)) types[i] = call.tensor(i).type();
  }
  return types;
}

std::string choice(const Call& call, std::string_view name, std::initializer_list<std::string_view> allowed) {
  std::string chosen = call.string_attribute(name);
  if (std::ranges::count(allowed, chosen) > 0) return chosen;
  std::string list;
  for (const std::string_view each : allowed) list.append(list.empty() ? "" : " or ").append(each);
  fail("{} is '{}', and must be {}", name, printable(chosen), list);
}

std::vector<int64_t> bounded_list(const Call& call, std::string_view name, size_t count, int64_t least, int64_t most) {
  std::vector<int64_t> list = call.ints_attribute(name);
  if (list.size() != count || std::ranges::any_of(list, [&](int64_t item) { return item < least || item > most; }))
    fail("{} is {}, and must be {} numbers from {} to {}", name, to_string(shape_of(list)), count, least, most);
  return list;
}

void require_dtype(std::string_view what, DType dtype, std::initializer_list<DType> allowed) {
  if (std::ranges::count(allowed, dtype) > 0) return;
  std::string list;
  for (const DType each : allowed) list.append(list.empty() ? "" : " or ").append(to_string(each));
  fail("the {} is {}, and must be {}", what, to_string(dtype), list);
}

kernels::FixedScale checked(kernels::FixedScale scale) {
  if (scale.multiplier < 0 || scale.multiplier > UINT32_MAX || scale.shift < 0 || scale.shift > 63)
    fail("the multiplier {} with the shift {} does not fit 32 and 6 unsigned bits", scale.multiplier, scale.shift);
  return scale;
}

std::optional<kernels::FixedScale> explicit_rescale(const Call& call) {
  if (call.ints_attribute("rescale").empty()) return std::nullopt;
  const std::vector<int64_t> given = bounded_list(call, "rescale", 2, 0, UINT32_MAX);
  return checked({given[0], static_cast<int>(std::min<int64_t>(given[1], INT32_MAX))});
}

FeatureMap FeatureMap::input(const Call& call, const std::string& role, const Type& type, int64_t channels) {
  FeatureMap map{.dtype = type.dtype};
  read_encoding(call, role, map);
  check_zero_point(map, role, map.dtype);
  const std::optional<Extents> extents = type.extents();
  if (!extents || extents->size() != (map.is_blocked ? 5 : 4) || extents->front() != 1) {
    fail("the {} is {}, and must have a static shape {}", role, printable(to_string(type)),
         map.is_blocked ? "[1, H, C / 16, W, 16]" : "[1, H, W, C]");
  }
  if (map.is_blocked && channels == 0) fail("an {} in NHCWB16 needs its number of channels", role);
  map.height = (*extents)[1];
  map.width = (*extents)[map.is_blocked ? 3 : 2];
  map.channels = channels != 0 ? channels : extents->back();
  check_sizes(map, role);
  if (map.extents() != *extents)
    fail("the {} is {}, which does not hold {} channels", role, printable(to_string(type)), channels);
  return map;
}

Extents FeatureMap::extents() const {
  return is_blocked ? Extents{1, height, (channels + kBlock - 1) / kBlock, width, kBlock}
                    : Extents{1, height, width, channels};
}

int64_t FeatureMap::offset(int64_t y, int64_t x, int64_t channel) const {
  if (!is_blocked) return (y * width + x) * channels + channel;
  const int64_t blocks = (channels + kBlock - 1) / kBlock;
  return ((y * blocks + channel / kBlock) * width + x) * kBlock + channel % kBlock;
}

std::vector<int32_t> FeatureMap::load(const Tensor& tensor) const {
  std::vector<int32_t> values(static_cast<size_t>(size()));
  with_element_type(dtype, [&]<typename T>(T) {
    const T* stored = tensor.values<T>().data();
    int32_t* next = values.data();
    for_each_offset(*this, [&](int64_t at) { *next++ = static_cast<int32_t>(stored[at] - zero_point); });
  });
  return values;
}

OutputStage::OutputStage(const Call& call, const FeatureMap& like, const Type& lut) : ofm_(like) {
  if (const std::string dtype = call.string_attribute("ofm_dtype"); !dtype.empty())
    ofm_.dtype = parse_dtype(dtype).value_or(DType::kUnknown);
  read_encoding(call, "ofm", ofm_);
  check_sizes(ofm_, "ofm");
  if (const int64_t channels = call.int_attribute("ofm_channels"); channels != 0 && channels != ofm_.channels)
    fail("ofm_channels is {}, and the result has {}", channels, ofm_.channels);
  const std::string mode = choice(call, "rounding_mode", {"TFL", "NATURAL", "TRUNCATE"});
  rounding_ = mode == "TFL" ? kernels::Rounding::kTfl
                            : (mode == "NATURAL" ? kernels::Rounding::kNatural : kernels::Rounding::kTruncate);
  read_activation(call, lut);
}

void OutputStage::read_activation(const Call& call, const Type& lut) {
  const std::string activation = choice(call, "activation", {"NONE", "CLIP", "LUT", "TANH", "SIGMOID"});
  has_table_ = activation == "LUT";
  // A table of 32-bit results is indexed by an int8.
  const DType saturated = has_table_ && ofm_.dtype == DType::kI32 ? DType::kI8 : ofm_.dtype;
  check_zero_point(ofm_, "ofm", saturated);
  lowest_ = lowest_of(saturated);
  highest_ = highest_of(saturated);
  if (activation == "CLIP") {
    const int64_t least = call.int_attribute("clip_min");
    const int64_t most = call.int_attribute("clip_max");
    if (ofm_.dtype == DType::kI32 || least > most || least < lowest_ || most > highest_)
      fail("an ofm of {} cannot be clipped from {} to {}", to_string(ofm_.dtype), least, most);
    lowest_ = least;
    highest_ = most;
  }
  if (activation == "TANH" || activation == "SIGMOID") {
    if (ofm_.dtype != DType::kI16 || ofm_.zero_point != 0)
      fail("{} needs an ofm of i16 with the zero point 0", activation);
    using Curve = kernels::Sigmoid16::Curve;
    curve_.emplace(activation == "TANH" ? Curve::kTanh : Curve::kLogistic, ofm_.scale);
  }
  if (!has_table_) {
    if (lut.is_tensor() && !(lut.shape && element_count(*lut.shape).is(0)))
      fail("the lut must be empty unless the activation is LUT");
    return;
  }
  const Type wanted = ofm_.dtype == DType::kI16 ? Type::tensor(DType::kI32, Shape{kInterpolatedEntries})
                                                : Type::tensor(ofm_.dtype, Shape{kPlainEntries});
  if (lut.dtype != wanted.dtype || lut.shape != wanted.shape)
    fail("the lut is {}, and must be {}", printable(to_string(lut)), to_string(wanted));
}

Type OutputStage::type() const {
  Type type = Type::tensor(ofm_.dtype, shape_of(ofm_.extents()));
  if (ofm_.dtype != DType::kI32)
    type.quantization =
        std::make_shared<const Quantization>(Quantization{{curve_ ? 0x1p-15F : ofm_.scale}, {ofm_.zero_point}});
  return type;
}

void OutputStage::store(Evaluation& call, std::span<const int64_t> values) const {
  const std::vector<int64_t> table =
      has_table_ ? call.tensor(call.operand_count() - 1).integers() : std::vector<int64_t>();
  const auto activate = [&](int64_t value) {
    value = std::clamp(value, lowest_ - ofm_.zero_point, highest_ - ofm_.zero_point) + ofm_.zero_point;
    if (curve_) return int64_t{(*curve_)(static_cast<int32_t>(value))};
    if (!has_table_) return value;
    return ofm_.dtype == DType::kI16 ? interpolate(table, value) : table[static_cast<size_t>(value - lowest_)];
  };
  Tensor& result = call.allocate();
  if (ofm_.is_blocked) std::ranges::fill(result.mutable_bytes(), std::byte{0});
  with_element_type(ofm_.dtype, [&]<typename T>(T) {
    T* stored = result.mutable_values<T>().data();
    const int64_t* next = values.data();
    for_each_offset(ofm_, [&](int64_t at) { stored[at] = static_cast<T>(activate(*next++)); });
  });
}

}  // namespace regraft::ethosu
