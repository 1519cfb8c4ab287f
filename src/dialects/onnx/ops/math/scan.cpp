#include "dialects/onnx/ops/math/scan.h"

#include <algorithm>
#include <cmath>

#include "dialects/onnx/ops/axes.h"
#include "dialects/onnx/ops/math/broadcast.h"
#include "dialects/onnx/ops/math/checks.h"
#include "dialects/onnx/ops/math/reduce.h"
#include "dialects/onnx/ops/math/tables.h"

// Operators that run along an axis and keep their operand's shape.

namespace regraft::onnx::math {
namespace {

void infer_along_axis(Inference& call) {
  infer_like_operand<Domain::kFloat>(call);
  if (const std::optional<int64_t> rank = call.type(0).rank()) normalize_axis(call.int_attribute("axis"), *rank);
}

size_t axis_of(const Evaluation& call) { return normalize_axis(call.int_attribute("axis"), call.tensor(0).rank()); }

/// Before version 13 the softmax family spans all axes from `axis` on.
size_t end_of_span(const Evaluation& call) { return call.version() < 13 ? call.tensor(0).rank() : axis_of(call) + 1; }

int64_t first_greatest(const Reals& x, const Lane& lane) {
  int64_t best = lane.first;
  for (int64_t i = 1; i < lane.length; ++i) best = x[lane[i]] > x[best] ? lane[i] : best;
  return best;
}

void evaluate_log_softmax(Evaluation& call) {
  set_converted(call, 0, log_softmax(call.tensor(0), axis_of(call), end_of_span(call)));
}

void evaluate_softmax(Evaluation& call) {
  const Reals x(call.tensor(0));
  RealBuffer y(x.extents());
  for_each_lane(x.extents(), axis_of(call), end_of_span(call), [&](const Lane& lane) {
    const double top = x[first_greatest(x, lane)];
    double total = 0;
    for (int64_t i = 0; i < lane.length; ++i) total += y[lane[i]] = std::exp(x[lane[i]] - top);
    for (int64_t i = 0; i < lane.length; ++i) y[lane[i]] /= total;
  });
  set_converted(call, 0, y.tensor());
}

void evaluate_hardmax(Evaluation& call) {
  require_ordered(call.tensor(0));
  const Reals x(call.tensor(0));
  RealBuffer y(x.extents());
  for_each_lane(x.extents(), axis_of(call), end_of_span(call),
                [&](const Lane& lane) { y[first_greatest(x, lane)] = 1; });
  set_converted(call, 0, y.tensor());
}

void evaluate_lp_normalization(Evaluation& call) {
  const Tensor& x = call.tensor(0);
  if (set_if_empty(call)) return;
  Extents kept = x.extents();
  kept[axis_of(call)] = 1;
  const Tensor norms = norm_over(x, kept, static_cast<double>(call.int_attribute("p")));
  const auto divide = [](double value, double norm) { return norm == 0 ? 0 : value / norm; };
  set_converted(call, 0, combine_as<double>(x, norms, divide));
}

struct Direction {
  size_t axis;
  bool reverse = false;
  bool exclusive = false;
};

template <typename T>
Tensor running_totals(const Tensor& x, Direction direction, T start, std::type_identity_t<FunctionRef<T(T, T)>> step) {
  const Tensor wide = convert(x, kDTypeOf<T>);
  const std::span<const T> terms = wide.values<T>();
  Tensor result = Tensor::allocate(kDTypeOf<T>, x.extents());
  const std::span<T> totals = result.mutable_values<T>();
  for_each_lane(x.extents(), direction.axis, direction.axis + 1, [&](const Lane& lane) {
    T total = start;
    for (int64_t i = 0; i < lane.length; ++i) {
      const int64_t index = lane[direction.reverse ? lane.length - 1 - i : i];
      const T next = step(total, terms[index]);
      totals[index] = direction.exclusive ? total : next;
      total = next;
    }
  });
  return result;
}

void infer_cumulative(Inference& call) {
  infer_like_operand<Domain::kNumber>(call);
  const Dim axis = single_integer(call, 1);
  const std::optional<int64_t> rank = call.type(0).rank();
  if (rank && axis.is_static()) normalize_axis(axis.value(), *rank);
}

/// Each partial result rounds to the working type, as it does in a runtime: over a long axis that shows.
template <typename Step, int kStart>
void evaluate_cumulative(Evaluation& call) {
  const Tensor& x = call.tensor(0);
  const Direction direction{normalize_axis(call.tensor(1).integer(0), x.rank()), call.int_attribute("reverse") != 0,
                            call.int_attribute("exclusive") != 0};
  if (!is_float(x.dtype())) return set_converted(call, 0, running_totals<uint64_t>(x, direction, kStart, Step()));
  const auto step = [is_double = x.dtype() == DType::kF64](double total, double term) -> double {
    return is_double ? Step()(total, term) : static_cast<float>(Step()(total, term));
  };
  set_converted(call, 0, running_totals<double>(x, direction, kStart, step));
}

void evaluate_log_cum_sum_exp(Evaluation& call) {
  const auto step = [](double total, double term) {
    return std::max(total, term) + std::log1p(total == term ? 1 : std::exp(-std::fabs(total - term)));
  };
  set_converted(call, 0, running_totals<double>(call.tensor(0), {axis_of(call)}, -HUGE_VAL, step));
}

}  // namespace

Tensor log_softmax(const Tensor& x, size_t first, size_t last) {
  const Reals values(x);
  RealBuffer y(x.extents());
  for_each_lane(x.extents(), first, last, [&](const Lane& lane) {
    const int64_t greatest = first_greatest(values, lane);
    const double top = values[greatest];
    // The greatest adds 1, next to which the others could round away.
    double rest = 0;
    for (int64_t i = 0; i < lane.length; ++i) {
      const double exponent = values[lane[i]] - top;
      rest += lane[i] == greatest ? std::expm1(exponent) : std::exp(exponent);
    }
    const double logarithm = std::log1p(rest);
    for (int64_t i = 0; i < lane.length; ++i) y[lane[i]] = values[lane[i]] - top - logarithm;
  });
  return y.tensor();
}

Table scan_operators() {
  return {
      {"CumProd", infer_cumulative, evaluate_cumulative<std::multiplies<>, 1>},
      {"CumSum", infer_cumulative, evaluate_cumulative<std::plus<>, 0>},
      {"Hardmax", infer_along_axis, evaluate_hardmax},
      {"LogCumSumExp", infer_along_axis, evaluate_log_cum_sum_exp},
      {"LogSoftmax", infer_along_axis, evaluate_log_softmax},
      {"LpNormalization", infer_along_axis, evaluate_lp_normalization},
      {"Softmax", infer_along_axis, evaluate_softmax},
  };
}

}  // namespace regraft::onnx::math
