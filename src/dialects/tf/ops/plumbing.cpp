// Operators that pass values on or steer a loop.

#include <algorithm>
#include <cmath>

#include "dialects/onnx/ops/operands.h"
#include "dialects/tf/ops/layers.h"

namespace regraft::tf {
namespace {

using namespace meanings;

void pass_on(Composer& call) {
  for (size_t i = 0; i < std::min(call.operand_count(), call.result_count()); ++i) {
    if (call.evaluates()) {
      call.set(call.operand(i), i);
    } else {
      call.results()[i] = {call.type(i), {}, call.operand(i).contents()};
    }
  }
}

void ensure_shape(Composer& call) {
  const auto* wanted = std::get_if<Type>(call.node().find_attribute("shape"));
  pass_on(call);
  if (wanted == nullptr || !wanted->shape || call.result_count() == 0) return;
  Shape shape = onnx::shape_of_rank(call, 0, wanted->shape->size());
  for (size_t i = 0; i < shape.size(); ++i) {
    if ((*wanted->shape)[i].is_static()) shape[i] = onnx::same_size(shape[i], (*wanted->shape)[i]);
  }
  call.results()[0].type.shape = std::move(shape);
}

/// A caller may feed another value, of any shape that the attribute allows.
void placeholder_with_default(Composer& call) {
  if (call.evaluates()) return call.set(call.operand(0));
  const auto* allowed = std::get_if<Type>(call.node().find_attribute("shape"));
  call.set_tensor(0, call.dtype(0), allowed != nullptr ? allowed->shape : std::nullopt);
}

void check_numerics(Composer& call) {
  call.map(call.operand(0), [](double x) {
    if (!std::isfinite(x)) fail("an element is not finite");
    return x;
  });
  call.set(call.operand(0));
}

void assert_true(Composer& call) {
  if (call.evaluates() && onnx::only_integer(call.tensor(0)) == 0) fail("its condition is false");
}

/// A shape stays unknown here: it may change from one iteration to the next, and whatever is folded
/// by it would run in the branch that is not taken too.
void steer(Composer& call) { call.set_all(call.dtype(0)); }

void merge(Composer& call) {
  for (size_t i = call.operand_count(); i-- > 0;) {
    if (call.dtype(i) != DType::kUnknown) call.set_all(call.dtype(i));
  }
  call.set_tensor(1, DType::kI32, Shape());
}

}  // namespace

Meanings plumbing_meanings() {
  return {
      {"Assert", "", assert_true},
      {"CheckNumerics", "", check_numerics},
      {"EnsureShape", "", ensure_shape},
      {"Identity PreventGradient Snapshot StopGradient", "", pass_on, Op::kReshapes},
      {"IdentityN", "", pass_on},
      {"NoOp", "", [](Composer& /*call*/) {}},
      {"PlaceholderWithDefault", "", placeholder_with_default},
      inferred("Enter Exit LoopCond NextIteration RefEnter RefExit RefNextIteration RefSwitch Switch", "", steer),
      inferred("Merge RefMerge", "", merge),
  };
}

}  // namespace regraft::tf
