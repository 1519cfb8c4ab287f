#include "dialects/onnx/ops/math/reduce.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "dialects/onnx/ops/axes.h"
#include "dialects/onnx/ops/math/broadcast.h"
#include "dialects/onnx/ops/math/checks.h"
#include "dialects/onnx/ops/math/elements.h"
#include "dialects/onnx/ops/math/tables.h"
#include "support/error.h"

namespace regraft::onnx::math {
namespace {

using kernels::Arithmetic;

/// Calls `visit` with the index of each element and that of the total to which it belongs.
template <typename Visit>
void for_each_term(const Extents& extents, const Extents& kept, const Visit& visit) {
  for_each_stretch(extents, {kept}, [&](const Stretch& stretch) {
    for (int64_t i = 0; i < stretch.length; ++i) visit(stretch.first + i, stretch.index(0, i));
  });
}

template <typename T>
Tensor fold(const Tensor& x, const Extents& kept, T start, std::type_identity_t<FunctionRef<T(T, T)>> step) {
  const Tensor wide = convert(x, kDTypeOf<T>);
  const std::span<const T> terms = wide.values<T>();
  Tensor result = Tensor::allocate(kDTypeOf<T>, kept);
  const std::span<T> totals = result.mutable_values<T>();
  std::ranges::fill(totals, start);
  for_each_term(x.extents(), kept, [&](int64_t from, int64_t to) { totals[to] = step(totals[to], terms[from]); });
  return result;
}

/// ONNX Runtime accumulates integers in doubles too, and saturates, so only small totals are certain.
Tensor accumulate(const Tensor& x, const Extents& kept, double start, FunctionRef<double(double, double)> step) {
  if (is_float(x.dtype())) return fold(x, kept, start, step);
  return fold(x, kept, start, [step](double total, double term) {
    total = step(total, term);
    if (std::max(std::fabs(total), std::fabs(term)) >= kExactIntegers)
      fail("an integer total is too large to be exact");
    return total;
  });
}

Tensor sum(const Tensor& x, const Extents& kept) { return accumulate(x, kept, 0, std::plus<>()); }
Tensor product(const Tensor& x, const Extents& kept) { return accumulate(x, kept, 1, std::multiplies<>()); }
Tensor log_sum(const Tensor& x, const Extents& kept) {
  return map_reals(sum(x, kept), [](double s) { return std::log(s); });
}
Tensor l1_norm(const Tensor& x, const Extents& kept) { return norm_over(x, kept, 1); }
Tensor l2_norm(const Tensor& x, const Extents& kept) { return norm_over(x, kept, 2); }

Tensor sum_of_squares(const Tensor& x, const Extents& kept) {
  return accumulate(x, kept, 0, [](double total, double term) { return total + term * term; });
}

Tensor mean(const Tensor& x, const Extents& kept) {
  if (x.size() == 0) fail("the mean of no elements is undefined");
  return mean_over(x, kept);
}

template <bool kGreatest>
Tensor extreme(const Tensor& x, const Extents& kept) {
  require_ordered(x);
  const auto pick = [](auto a, auto b) { return kGreatest ? std::max(a, b) : std::min(a, b); };
  const DType dtype = x.dtype();
  if (is_float(dtype)) return fold<double>(x, kept, kGreatest ? -HUGE_VAL : HUGE_VAL, pick);
  const int unused = dtype == DType::kBool ? 63 : 64 - bit_width(dtype);
  if (!is_signed_integer(dtype)) return fold<uint64_t>(x, kept, kGreatest ? 0 : ~uint64_t{0} >> unused, pick);
  using Limits = std::numeric_limits<int64_t>;
  return fold<int64_t>(x, kept, (kGreatest ? Limits::min() : Limits::max()) >> unused, pick);
}

Tensor log_sum_exp(const Tensor& x, const Extents& kept) {
  const Tensor shift = map_reals(extreme<true>(x, kept), [](double top) { return std::isinf(top) ? 0 : top; });
  const Tensor powers = combine_as<double>(x, shift, [](double term, double top) { return std::exp(term - top); });
  return arithmetic(Arithmetic::kAdd, log_sum(powers, kept), shift);
}

std::vector<bool> reduced_axes(const Call& call, std::span<const int64_t> axes, size_t rank) {
  return axes.empty() ? std::vector<bool>(rank, call.int_attribute("noop_with_empty_axes") == 0)
                      : axis_mask(axes, rank);
}

Extents kept_extents(Extents extents, const std::vector<bool>& reduced) {
  for (size_t i = 0; i < extents.size(); ++i) extents[i] = reduced[i] ? 1 : extents[i];
  return extents;
}

Shape reduced_shape(const Shape& shape, const std::vector<bool>& reduced, bool keeps) {
  Shape result;
  for (size_t i = 0; i < shape.size(); ++i) {
    if (keeps || !reduced[i]) result.push_back(reduced[i] ? 1 : shape[i]);
  }
  return result;
}

/// Returns which axes are reduced, if that is known.
std::optional<std::vector<bool>> infer_reduced_type(Inference& call, Domain domain) {
  const DType dtype = common_dtype(call, {0}, domain);
  common_dtype(call, {1}, Domain::kInteger);
  call.set_tensor(0, dtype, std::nullopt);
  const bool keeps = call.int_attribute("keepdims") != 0;
  const std::optional<Shape>& shape = call.shape(0);
  const auto axes = call.has_operand(1) ? call.operand(1).integers() : std::vector<int64_t>();
  if (shape && axes) {
    std::vector<bool> reduced = reduced_axes(call, *axes, shape->size());
    call.set_tensor(0, dtype, reduced_shape(*shape, reduced, keeps));
    return reduced;
  }
  if (shape && keeps) call.set_tensor(0, dtype, Shape(shape->size()));
  if (axes && axes->empty() && !keeps && call.int_attribute("noop_with_empty_axes") == 0) {
    call.set_tensor(0, dtype, Shape());
  }
  return std::nullopt;
}

void infer_reduction(Inference& call) { infer_reduced_type(call, Domain::kNumber); }

/// A total is claimed only where `accumulate` would give it too.
Dim if_exact(Dim total) { return total.is_static() && std::fabs(total.value()) >= kExactIntegers ? Dim() : total; }
Dim add_exactly(Dim a, Dim b) { return if_exact(if_exact(a) + if_exact(b)); }
Dim multiply_exactly(Dim a, Dim b) { return if_exact(a * b); }

template <Dim (*kStep)(Dim, Dim), Domain kDomain>
void infer_reduction_of_elements(Inference& call) {
  const std::optional<std::vector<bool>> reduced = infer_reduced_type(call, kDomain);
  const std::optional<std::vector<Dim>> terms = known_elements(call, 0);
  const std::optional<Extents> extents = terms ? call.type(0).extents() : std::nullopt;
  if (!reduced || !terms || !extents || terms->empty()) return;
  const Extents kept = kept_extents(*extents, *reduced);
  std::vector<Dim> totals;
  for_each_term(*extents, kept, [&](int64_t from, int64_t to) {
    if (to == std::ssize(totals)) return totals.push_back((*terms)[from]);
    totals[to] = kStep(totals[to], (*terms)[from]);
  });
  call.set_elements(0, std::move(totals));
}

using Reduction = Tensor (*)(const Tensor&, const Extents&);

template <Reduction kReduce>
void evaluate_reduction(Evaluation& call) {
  if (set_if_empty(call)) return;
  const Tensor& x = call.tensor(0);
  const std::vector<int64_t> axes = call.has_operand(1) ? call.tensor(1).integers() : std::vector<int64_t>();
  set_converted(call, 0, kReduce(x, kept_extents(x.extents(), reduced_axes(call, axes, x.rank()))));
}

void infer_global_pool(Inference& call) {
  require_least_rank(call, 0, 2);
  std::optional<Shape> shape = call.shape(0);
  if (shape) std::fill(shape->begin() + 2, shape->end(), 1);
  call.set_tensor(0, common_dtype(call, Domain::kFloat), std::move(shape));
}

template <Reduction kReduce>
void evaluate_global_pool(Evaluation& call) {
  if (!set_if_empty(call)) set_converted(call, 0, kReduce(call.tensor(0), call.result_extents()));
}

void evaluate_global_lp_pool(Evaluation& call) {
  set_converted(call, 0,
                norm_over(call.tensor(0), call.result_extents(), static_cast<double>(call.int_attribute("p"))));
}

void infer_position(Inference& call) {
  common_dtype(call, Domain::kNumber);
  std::optional<Shape> shape = call.shape(0);
  if (shape) {
    const std::vector<bool> reduced = axis_mask(std::array{call.int_attribute("axis")}, shape->size());
    shape = reduced_shape(*shape, reduced, call.int_attribute("keepdims") != 0);
  }
  call.set_tensor(0, DType::kI64, std::move(shape));
}

template <bool kGreatest>
void evaluate_position(Evaluation& call) {
  if (set_if_empty(call)) return;
  const Tensor& x = call.tensor(0);
  if (x.size() == 0) fail("there is no element to choose");
  const size_t axis = normalize_axis(call.int_attribute("axis"), x.rank());
  Extents kept = x.extents();
  kept[axis] = 1;
  const Reals is_extreme(combine(x, extreme<kGreatest>(x, kept), std::equal_to<>()));
  const bool last = call.int_attribute("select_last_index") != 0;
  const std::span<int64_t> positions = call.allocate().mutable_values<int64_t>();
  for_each_lane(x.extents(), axis, axis + 1, [&](const Lane& lane) {
    int64_t position = last ? lane.length - 1 : 0;
    while (is_extreme[lane[position]] == 0) position += last ? -1 : 1;
    positions[lane.number] = position;
  });
}

}  // namespace

Tensor mean_over(const Tensor& x, const Extents& kept) {
  const Tensor totals = sum(x, kept);
  const int64_t count = x.size() / std::max<int64_t>(totals.size(), 1);
  return map_reals(totals, [count](double total) { return total / static_cast<double>(count); });
}

Tensor norm_over(const Tensor& x, const Extents& kept, double power) {
  if (power <= 0) fail("the power of a norm must be positive");
  if (power == 2) return map_reals(sum_of_squares(x, kept), [](double total) { return std::sqrt(total); });
  const auto step = [power](double total, double term) { return total + std::pow(std::fabs(term), power); };
  return map_reals(accumulate(x, kept, 0, step), [power](double total) { return std::pow(total, 1 / power); });
}

void require_ordered(const Tensor& x) {
  if (!is_float(x.dtype())) return;
  const Reals values(x);
  for (int64_t i = 0; i < values.size(); ++i) {
    if (std::isnan(values[i])) fail("runtimes differ on whether a NaN is an extreme");
  }
}

Table reduce_operators() {
  return {
      {"ArgMax", infer_position, evaluate_position<true>},
      {"ArgMin", infer_position, evaluate_position<false>},
      {"GlobalAveragePool", infer_global_pool, evaluate_global_pool<mean>},
      {"GlobalLpPool", infer_global_pool, evaluate_global_lp_pool},
      {"GlobalMaxPool", infer_global_pool, evaluate_global_pool<extreme<true>>},
      {"ReduceL1", infer_reduction, evaluate_reduction<l1_norm>},
      {"ReduceL2", infer_reduction, evaluate_reduction<l2_norm>},
      {"ReduceLogSum", infer_reduction, evaluate_reduction<log_sum>},
      {"ReduceLogSumExp", infer_reduction, evaluate_reduction<log_sum_exp>},
      {"ReduceMax", infer_reduction_of_elements<max, Domain::kNumberOrBool>, evaluate_reduction<extreme<true>>},
      {"ReduceMean", infer_reduction, evaluate_reduction<mean>},
      {"ReduceMin", infer_reduction_of_elements<min, Domain::kNumberOrBool>, evaluate_reduction<extreme<false>>},
      {"ReduceProd", infer_reduction_of_elements<multiply_exactly, Domain::kNumber>, evaluate_reduction<product>},
      {"ReduceSum", infer_reduction_of_elements<add_exactly, Domain::kNumber>, evaluate_reduction<sum>},
      {"ReduceSumSquare", infer_reduction, evaluate_reduction<sum_of_squares>},
  };
}

}  // namespace regraft::onnx::math
