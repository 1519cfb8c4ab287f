#include <functional>

#include "dialects/onnx/ops/math/broadcast.h"
#include "dialects/onnx/ops/math/checks.h"
#include "dialects/onnx/ops/math/elements.h"
#include "dialects/onnx/ops/math/tables.h"
#include "support/error.h"
#include "support/text.h"

namespace regraft::onnx::math {
namespace {

Answer greater(Dim a, Dim b) { return less(b, a); }
Answer greater_equal(Dim a, Dim b) { return less_equal(b, a); }
Answer differs(Dim a, Dim b) { return !equal(a, b); }
Answer conjunction(Dim a, Dim b) { return both(truth_of(a), truth_of(b)); }
Answer disjunction(Dim a, Dim b) { return !both(!truth_of(a), !truth_of(b)); }

template <Answer (*kTest)(Dim, Dim), Domain kDomain>
void infer_test(Inference& call) {
  common_dtype(call, kDomain);
  call.set_tensor(0, DType::kBool, broadcast_shape(call));
  infer_elements_pairwise(call, [](Dim a, Dim b) { return element_of(kTest(a, b)); });
}

template <typename Test>
void evaluate_comparison(Evaluation& call) {
  set_converted(call, 0, combine(call.tensor(0), call.tensor(1), Test()));
}

void evaluate_equal(Evaluation& call) {
  const Tensor& a = call.tensor(0);
  const Tensor& b = call.tensor(1);
  if (a.dtype() != DType::kString) return evaluate_comparison<std::equal_to<>>(call);
  Tensor& result = call.allocate();
  for_each_stretch(result.extents(), {a.extents(), b.extents()}, [&](const Stretch& stretch) {
    for (int64_t i = 0; i < stretch.length; ++i) {
      const bool same = a.strings()[stretch.index(0, i)] == b.strings()[stretch.index(1, i)];
      result.set_code(stretch.first + i, same ? 1 : 0);
    }
  });
}

void infer_bitwise(Inference& call) { call.set_tensor(0, common_dtype(call, Domain::kInteger), broadcast_shape(call)); }

template <typename Function>
void evaluate_bitwise(Evaluation& call) {
  set_converted(call, 0, combine_as<int64_t>(call.tensor(0), call.tensor(1), Function()));
}

void infer_not(Inference& call) {
  common_dtype(call, Domain::kBool);
  call.set_tensor(0, DType::kBool, call.shape(0));
  infer_elements(call, [](std::span<const Dim> x) { return element_of(!truth_of(x[0])); });
}

void evaluate_not(Evaluation& call) {
  const Tensor& x = call.tensor(0);
  const Tensor ones = Tensor::scalar(DType::kI64, x.dtype() == DType::kBool ? 1 : -1);
  set_converted(call, 0, combine_as<int64_t>(x, ones, std::bit_xor<>()));
}

void evaluate_shift(Evaluation& call) {
  const std::string direction = call.string_attribute("direction");
  if (direction != "LEFT" && direction != "RIGHT") fail("'{}' is no direction", printable(direction));
  const bool left = direction == "LEFT";
  const DType dtype = call.tensor(0).dtype();
  const bool always_defined = call.version() >= 28;
  const auto shift = [=](int64_t x, int64_t distance) -> int64_t {
    const bool extends_sign = !left && is_signed_integer(dtype);
    if (distance < 0 || distance >= bit_width(dtype)) {
      if (!always_defined) fail("a shift of {} by {} bits is undefined", to_string(dtype), distance);
      return extends_sign && x < 0 ? -1 : 0;
    }
    if (left) return x << distance;
    return extends_sign ? x >> distance : static_cast<int64_t>(static_cast<uint64_t>(x) >> distance);
  };
  set_converted(call, 0, combine_as<int64_t>(call.tensor(0), call.tensor(1), shift));
}

void infer_where(Inference& call) {
  common_dtype(call, {0}, Domain::kBool);
  call.set_tensor(0, common_dtype(call, {1, 2}, Domain::kAny), broadcast_shape(call));
  if (!call.has_operand(2)) fail("operand 2 is missing");
  infer_elements(call, [](std::span<const Dim> x) {
    const Answer condition = truth_of(x[0]);
    if (condition == Answer::kUnknown) return x[1] == x[2] ? x[1] : Dim();
    return condition == Answer::kYes ? x[1] : x[2];
  });
}

void evaluate_where(Evaluation& call) {
  const std::span<const uint8_t> conditions = call.tensor(0).values<uint8_t>();
  const std::array sides{call.tensor(1), call.tensor(2)};
  const std::array bytes{sides[0].bytes().data(), sides[1].bytes().data()};
  Tensor& result = call.allocate();
  std::byte* target = result.mutable_bytes().data();
  const int size = bit_width(result.dtype()) / 8;
  const auto select = [&](const Stretch& stretch) {
    for (int64_t i = 0; i < stretch.length; ++i) {
      const size_t side = conditions[stretch.index(0, i)] != 0 ? 0 : 1;
      const int64_t from = stretch.index(side + 1, i);
      if (size > 0) {
        std::memcpy(target + (stretch.first + i) * size, bytes[side] + from * size, size);
      } else if (result.dtype() == DType::kString) {
        result.mutable_strings()[stretch.first + i] = sides[side].strings()[from];
      } else {
        result.set_code(stretch.first + i, sides[side].code(from));
      }
    }
  };
  for_each_stretch(result.extents(), {call.tensor(0).extents(), sides[0].extents(), sides[1].extents()}, select);
}

}  // namespace

Table logic_operators() {
  Table table = {
      {"And", infer_test<conjunction, Domain::kBool>, evaluate_bitwise<std::bit_and<>>, Op::kCommutative},
      {"BitShift", infer_bitwise, evaluate_shift},
      {"BitwiseAnd", infer_bitwise, evaluate_bitwise<std::bit_and<>>, Op::kCommutative},
      {"BitwiseNot", infer_bitwise, evaluate_not},
      {"BitwiseOr", infer_bitwise, evaluate_bitwise<std::bit_or<>>, Op::kCommutative},
      {"BitwiseXor", infer_bitwise, evaluate_bitwise<std::bit_xor<>>, Op::kCommutative},
      {"Equal", infer_test<equal, Domain::kAny>, evaluate_equal, Op::kCommutative},
      {"Greater", infer_test<greater, Domain::kNumber>, evaluate_comparison<std::greater<>>},
      {"GreaterOrEqual", infer_test<greater_equal, Domain::kNumber>, evaluate_comparison<std::greater_equal<>>},
      {"Less", infer_test<less, Domain::kNumber>, evaluate_comparison<std::less<>>},
      {"LessOrEqual", infer_test<less_equal, Domain::kNumber>, evaluate_comparison<std::less_equal<>>},
      {"Not", infer_not, evaluate_not},
      {"Or", infer_test<disjunction, Domain::kBool>, evaluate_bitwise<std::bit_or<>>, Op::kCommutative},
      {"Where", infer_where, evaluate_where},
      {"Xor", infer_test<differs, Domain::kBool>, evaluate_bitwise<std::bit_xor<>>, Op::kCommutative},
  };
  for (Semantics& entry : table) entry.traits |= Op::kElementwise;
  return table;
}

}  // namespace regraft::onnx::math
