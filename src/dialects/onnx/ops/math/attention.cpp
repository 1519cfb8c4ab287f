#include <algorithm>
#include <cmath>

#include "dialects/onnx/ops/math/broadcast.h"
#include "dialects/onnx/ops/math/checks.h"
#include "dialects/onnx/ops/math/matmul.h"
#include "dialects/onnx/ops/math/scan.h"
#include "dialects/onnx/ops/math/tables.h"
#include "support/error.h"

namespace regraft::onnx::math {
namespace {

using kernels::Arithmetic;

enum Operand : uint8_t { kQuery, kKey, kValue, kMask, kPastKey, kPastValue, kKeyCounts };

/// As [batch, heads, steps, size], from that or from [batch, steps, heads * size].
Shape by_heads(const Call& call, const Shape& shape, std::string_view head_count) {
  if (shape.size() == 4) return shape;
  if (shape.size() != 3) fail("the input must have rank 3 or 4");
  const int64_t heads = call.int_attribute(head_count);
  if (heads < 1 || (shape[2].is_static() && shape[2].value() % heads != 0)) {
    fail("{} features do not make {} heads", to_string(shape[2]), heads);
  }
  return {shape[0], heads, shape[1], floor_div(shape[2], heads)};
}

/// Swaps axes 1 and 2 of a tensor of rank 4 and a working dtype.
Tensor swap_middle(const Tensor& x) {
  const Extents& from = x.extents();
  Tensor result = Tensor::allocate(x.dtype(), {from[0], from[2], from[1], from[3]});
  const int64_t size = from[3] * (bit_width(x.dtype()) / 8);
  for_each_lane(from, 3, 4, [&](const Lane& lane) {
    const int64_t outer = lane.number / from[2];
    const int64_t row = (outer / from[1] * from[2] + lane.number % from[2]) * from[1] + outer % from[1];
    std::memcpy(result.mutable_bytes().data() + row * size, x.bytes().data() + lane.number * size, size);
  });
  return result;
}

/// The operand in the layout of `by_heads` and in its working dtype.
Tensor split_heads(const Evaluation& call, size_t operand, std::string_view head_count) {
  Tensor x = convert(call.tensor(operand), working_dtype(call.tensor(operand).dtype()));
  if (x.rank() == 4) return x;
  const int64_t heads = call.int_attribute(head_count);
  return swap_middle(x.reshaped({x.extents()[0], x.extents()[1], heads, x.extents()[2] / heads}));
}

void set_joined(Evaluation& call, const Tensor& y) {
  set_converted(call, 0, call.tensor(0).rank() == 4 ? y : swap_middle(y));
}

void infer_attention(Inference& call) {
  const DType dtype = common_dtype(call, {kQuery, kKey, kPastKey}, Domain::kFloat);
  const DType value_dtype = common_dtype(call, {kValue, kPastValue}, Domain::kFloat);
  common_dtype(call, {kKeyCounts}, Domain::kInteger);
  if (call.has_operand(kPastKey) != call.has_operand(kPastValue)) fail("past keys and values go together");
  call.set_tensor(0, dtype, std::nullopt);
  for (const size_t result : {1, 2, 3}) call.set_tensor(result, result == 2 ? value_dtype : dtype, Shape(4));
  const std::optional<int64_t> rank = call.type(kQuery).rank();
  if (!rank) return;
  const Shape q = by_heads(call, shape_of_rank(call, kQuery, *rank), "q_num_heads");
  const Shape k = by_heads(call, shape_of_rank(call, kKey, *rank), "kv_num_heads");
  const Shape v = by_heads(call, shape_of_rank(call, kValue, *rank), "kv_num_heads");
  const Dim batch = same_size(same_size(q[0], k[0]), v[0]);
  const Dim heads = same_size(k[1], v[1]);
  const Dim key_size = same_size(q[3], k[3]);
  if (heads.is(0) || (heads.is_static() && q[1].is_static() && q[1].value() % heads.value() != 0)) {
    fail("{} heads of queries cannot share {} of keys", to_string(q[1]), to_string(heads));
  }
  const Dim past = call.has_operand(kPastKey) ? shape_of_rank(call, kPastKey, 4)[2] : 0;
  const Dim keys = past + same_size(k[2], v[2]);
  require_shape(call, kPastKey, {batch, heads, past, key_size});
  require_shape(call, kPastValue, {batch, heads, past, v[3]});
  require_shape(call, kKeyCounts, {batch});
  if (call.has_operand(kMask)) {
    require_least_rank(call, kMask, 1);
    const Dim masked = call.shape(kMask).value_or(Shape(1)).back();
    if (less(keys, masked) == Answer::kYes) fail("the mask is longer than the keys");
    require_broadcasts_to(call, kMask, Shape{batch, q[1], q[2], masked});
  }
  call.set_tensor(0, dtype, rank == 4 ? Shape{batch, q[1], q[2], v[3]} : Shape{batch, q[2], q[1] * v[3]});
  call.set_tensor(1, dtype, Shape{batch, heads, keys, key_size});
  call.set_tensor(2, value_dtype, Shape{batch, heads, keys, v[3]});
  call.set_tensor(3, dtype, Shape{batch, q[1], q[2], keys});
}

/// The keys or values of all steps so far.
Tensor with_past(const Evaluation& call, size_t operand, size_t past_operand) {
  Tensor now = split_heads(call, operand, "kv_num_heads");
  if (!call.has_operand(past_operand)) return now;
  const Tensor past = convert(call.tensor(past_operand), now.dtype());
  Extents extents = now.extents();
  extents[2] += past.extents()[2];
  Tensor all = Tensor::allocate(now.dtype(), extents);
  std::byte* next = all.mutable_bytes().data();
  for_each_lane(extents, 2, 4, [&](const Lane& head) {
    for (const Tensor& part : {past, now}) {
      const size_t size = part.byte_size() / (extents[0] * extents[1]);
      next = std::copy_n(part.bytes().data() + head.number * size, size, next);
    }
  });
  return all;
}

/// Adds the mask to a bias of zeros. Keys beyond its end are hidden.
void apply_mask(const Tensor& mask, RealBuffer& bias) {
  const Reals values(mask);
  const int64_t length = mask.extents().back();
  const std::span<const int64_t> mask_rows = std::span(mask.extents()).first(mask.rank() - 1);
  Extents rows = bias.tensor().extents();
  const int64_t keys = rows.back();
  rows.pop_back();
  const auto bias_of = [&](double value) {
    return mask.dtype() != DType::kBool ? value : (value != 0 ? 0 : -HUGE_VAL);
  };
  for_each_stretch(rows, {mask_rows}, [&](const Stretch& stretch) {
    for (int64_t i = 0; i < stretch.length; ++i) {
      for (int64_t key = 0; key < keys; ++key) {
        bias[(stretch.first + i) * keys + key] =
            key < length ? bias_of(values[stretch.index(0, i) * length + key]) : -HUGE_VAL;
      }
    }
  });
}

/// What is added to the scores, which have these extents: minus infinity where a query must not see a key.
Tensor attention_bias(const Evaluation& call, const Extents& extents) {
  RealBuffer bias(extents);
  if (call.has_operand(kMask) && bias.size() > 0) apply_mask(call.tensor(kMask), bias);
  const auto reach = [&](std::string_view name) { return call.has_attribute(name) ? call.int_attribute(name) : -1; };
  const int64_t back = reach("left_window_size");
  const int64_t ahead = call.int_attribute("is_causal") != 0 ? 0 : reach("right_window_size");
  const int64_t past = call.has_operand(kPastKey) ? call.tensor(kPastKey).extents()[2] : 0;
  const bool counted = call.has_operand(kKeyCounts);
  if (counted && call.has_operand(kPastKey)) fail("counts of keys cannot go with past keys");
  for_each_lane(extents, 3, 4, [&](const Lane& lane) {
    const int64_t count =
        counted ? call.tensor(kKeyCounts).integer(lane.number / (extents[1] * extents[2])) : lane.length;
    if (count < 0 || count > lane.length) fail("there are not {} keys", count);
    const int64_t position = lane.number % extents[2] + (counted ? count - extents[2] : past);
    for (int64_t key = 0; key < lane.length; ++key) {
      if (key >= count || (back >= 0 && position - key > back) || (ahead >= 0 && key - position > ahead)) {
        bias[lane[key]] = -HUGE_VAL;
      }
    }
  });
  return bias.tensor();
}

/// A query that sees no key gets zeros.
Tensor attention_weights(const Tensor& scores, const Reals& bias) {
  const Reals logarithms(log_softmax(scores, 3, 4));
  RealBuffer weights(scores.extents());
  for_each_lane(scores.extents(), 3, 4, [&](const Lane& lane) {
    bool sees = false;
    for (int64_t i = 0; i < lane.length; ++i) sees = sees || bias[lane[i]] != -HUGE_VAL;
    for (int64_t i = 0; sees && i < lane.length; ++i) weights[lane[i]] = std::exp(logarithms[lane[i]]);
  });
  return weights.tensor();
}

/// Multiplies each head of `a` with the head of `b` that it shares with its neighbours.
Tensor grouped_matmul(const Tensor& a, const Tensor& b) {
  const Extents& left = a.extents();
  const Extents& right = b.extents();
  const Tensor product = matmul(a.reshaped({left[0], right[1], left[1] / right[1] * left[2], left[3]}), b);
  return product.reshaped({left[0], left[1], left[2], right[3]});
}

void evaluate_attention(Evaluation& call) {
  if (set_if_empty(call)) return;
  const Tensor q = split_heads(call, kQuery, "q_num_heads");
  const Tensor k = with_past(call, kKey, kPastKey);
  const Tensor v = with_past(call, kValue, kPastValue);
  const double scale = call.has_attribute("scale") ? call.float_attribute("scale") : 1 / std::sqrt(q.extents()[3]);
  const double cap = call.float_attribute("softcap");
  const Tensor scaled = map_reals(grouped_matmul(q, transposed(k)), [=](double x) { return x * scale; });
  const Tensor capped = cap > 0 ? map_reals(scaled, [=](double x) { return std::tanh(x / cap) * cap; }) : scaled;
  const Tensor bias = attention_bias(call, scaled.extents());
  const Tensor biased = arithmetic(Arithmetic::kAdd, capped, bias);
  const Tensor weights = attention_weights(biased, Reals(bias));
  set_joined(call, grouped_matmul(convert(weights, q.dtype()), v));
  set_converted(call, 1, k);
  set_converted(call, 2, v);
  const std::array stages{scaled, capped, biased, weights};
  const int64_t stage = call.int_attribute("qk_matmul_output_mode");
  if (stage < 0 || stage >= std::ssize(stages)) fail("the attribute 'qk_matmul_output_mode' must be from 0 to 3");
  set_converted(call, 3, stages[stage]);
}

void infer_rotary_embedding(Inference& call) {
  const std::optional<Shape>& shape = call.shape(0);
  call.set_tensor(0, common_dtype(call, {0, 1, 2}, Domain::kFloat), shape);
  common_dtype(call, {3}, Domain::kInteger);
  if (!shape || !call.before_evaluation()) return;
  const Shape x = by_heads(call, *shape, "num_heads");
  const int64_t stated = call.int_attribute("rotary_embedding_dim");
  const int64_t rotated = stated != 0 ? stated : x[3].value();
  if (rotated < 0 || rotated > x[3].value() || rotated % 2 != 0) fail("{} features cannot be rotated", rotated);
  const Shape cache =
      call.has_operand(3) ? Shape{shape_of_rank(call, 1, 2)[0], rotated / 2} : Shape{x[0], x[2], rotated / 2};
  require_shape(call, 1, cache);
  require_shape(call, 2, cache);
  require_shape(call, 3, {x[0], x[2]});
}

void evaluate_rotary_embedding(Evaluation& call) {
  const Reals x(split_heads(call, 0, "num_heads"));
  const Reals cosines(call.tensor(1));
  const Reals sines(call.tensor(2));
  const Extents& extents = x.extents();
  const int64_t pairs = cosines.extents().back();
  const bool interleaved = call.int_attribute("interleaved") != 0;
  RealBuffer y(extents);
  for_each_lane(extents, 3, 4, [&](const Lane& lane) {
    int64_t row = lane.number / (extents[1] * extents[2]) * extents[2] + lane.number % extents[2];
    if (call.has_operand(3)) {
      row = call.tensor(3).integer(row);
      if (row < 0 || row >= cosines.extents()[0]) fail("the position {} is out of range", row);
    }
    for (int64_t i = 0; i < pairs; ++i) {
      const int64_t first = lane[interleaved ? 2 * i : i];
      const int64_t second = first + (interleaved ? 1 : pairs);
      y[first] = cosines[row * pairs + i] * x[first] - sines[row * pairs + i] * x[second];
      y[second] = sines[row * pairs + i] * x[first] + cosines[row * pairs + i] * x[second];
    }
    for (int64_t i = 2 * pairs; i < lane.length; ++i) y[lane[i]] = x[lane[i]];
  });
  set_joined(call, y.tensor());
}

}  // namespace

Table attention_operators() {
  return {
      {"Attention", infer_attention, evaluate_attention},
      {"RotaryEmbedding", infer_rotary_embedding, evaluate_rotary_embedding},
  };
}

}  // namespace regraft::onnx::math
