#include "dialects/onnx/ops/math/broadcast.h"

#include <algorithm>

#include "dialects/onnx/ops/axes.h"
#include "dialects/onnx/ops/math/checks.h"
#include "support/error.h"

namespace regraft::onnx::math {
namespace {

using kernels::Arithmetic;

struct Loop {
  int64_t count = 1;
  std::array<int64_t, 3> strides{};
  int64_t position = 0;
};

/// Innermost first. Neighbouring axes that each operand treats alike are one loop.
std::vector<Loop> loops_of(const Extents& extents, std::span<const std::span<const int64_t>> operands) {
  std::vector<Loop> loops;
  std::array<int64_t, 3> sizes{1, 1, 1};
  for (size_t back = 1; back <= extents.size(); ++back) {
    Loop loop{extents[extents.size() - back]};
    if (loop.count == 1) continue;
    bool continues = !loops.empty();
    for (size_t i = 0; i < operands.size(); ++i) {
      if (back <= operands[i].size() && operands[i][operands[i].size() - back] != 1) {
        loop.strides[i] = sizes[i];
        sizes[i] *= loop.count;
      }
      continues = continues && loop.strides[i] == loops.back().strides[i] * loops.back().count;
    }
    if (continues) {
      loops.back().count *= loop.count;
    } else {
      loops.push_back(loop);
    }
  }
  if (loops.empty()) loops.emplace_back();
  return loops;
}

Tensor allocate_broadcast(const Tensor& a, const Tensor& b) {
  const Shape shape = broadcast_or_fail(shape_of(a.extents()), shape_of(b.extents()));
  Extents extents;
  for (const Dim dim : shape) extents.push_back(dim.value());
  return Tensor::allocate(a.dtype(), std::move(extents));
}

Tensor float_arithmetic(Arithmetic operation, const Tensor& a, const Tensor& b) {
  Tensor result = allocate_broadcast(a, b);
  const float* left = a.values<float>().data();
  const float* right = b.values<float>().data();
  float* target = result.mutable_values<float>().data();
  for_each_stretch(result.extents(), {a.extents(), b.extents()}, [&](const Stretch& stretch) {
    kernels::arithmetic(operation, {left + stretch.offsets[0], stretch.steps[0] == 0},
                        {right + stretch.offsets[1], stretch.steps[1] == 0}, target + stretch.first, stretch.length);
  });
  return result;
}

template <typename T>
T apply(Arithmetic operation, T a, T b) {
  switch (operation) {
    case Arithmetic::kAdd: return a + b;
    case Arithmetic::kSub: return a - b;
    case Arithmetic::kMul: return a * b;
    case Arithmetic::kDiv: break;
  }
  return a / b;
}

}  // namespace

void for_each_stretch(const Extents& extents, std::initializer_list<std::span<const int64_t>> operands,
                      FunctionRef<void(const Stretch&)> visit) {
  if (std::ranges::count(extents, 0) > 0) return;
  std::vector<Loop> loops = loops_of(extents, operands);
  Stretch stretch{0, loops[0].count, {}, loops[0].strides};
  for (size_t level = 0; level < loops.size(); stretch.first += stretch.length) {
    visit(stretch);
    for (level = 1; level < loops.size(); ++level) {
      Loop& loop = loops[level];
      const int64_t move = loop.position + 1 < loop.count ? 1 : -loop.position;
      loop.position += move;
      for (size_t i = 0; i < operands.size(); ++i) stretch.offsets[i] += move * loop.strides[i];
      if (move > 0) break;
    }
  }
}

void for_each_lane(const Extents& extents, size_t first, size_t last, FunctionRef<void(const Lane&)> visit) {
  if (std::ranges::count(extents, 0) > 0) return;
  const int64_t length = extent_product(extents, first, last);
  const int64_t stride = extent_product(extents, last, extents.size());
  const int64_t count = extent_product(extents, 0, first) * stride;
  for (int64_t i = 0; i < count; ++i) visit({i / stride * stride * length + i % stride, length, stride, i});
}

template <typename T>
Tensor combine_as(const Tensor& a, const Tensor& b, FunctionRef<T(T, T)> function) {
  const Tensor wide_a = convert(a, kDTypeOf<T>);
  const Tensor wide_b = convert(b, kDTypeOf<T>);
  Tensor result = allocate_broadcast(wide_a, wide_b);
  const std::span<const T> left = wide_a.values<T>();
  const std::span<const T> right = wide_b.values<T>();
  const std::span<T> target = result.mutable_values<T>();
  for_each_stretch(result.extents(), {a.extents(), b.extents()}, [&](const Stretch& stretch) {
    for (int64_t i = 0; i < stretch.length; ++i) {
      target[stretch.first + i] = function(left[stretch.index(0, i)], right[stretch.index(1, i)]);
    }
  });
  return result;
}

template Tensor combine_as(const Tensor&, const Tensor&, FunctionRef<double(double, double)>);
template Tensor combine_as(const Tensor&, const Tensor&, FunctionRef<int64_t(int64_t, int64_t)>);
template Tensor combine_as(const Tensor&, const Tensor&, FunctionRef<uint64_t(uint64_t, uint64_t)>);

void require_divisible(int64_t dividend, int64_t divisor, DType dtype) {
  if (divisor == 0) fail("an integer is divided by zero");
  const auto lowest = static_cast<int64_t>(~uint64_t{0} << (bit_width(dtype) - 1));
  if (is_signed_integer(dtype) && divisor == -1 && dividend == lowest) fail("{} / -1 overflows", dividend);
}

Tensor arithmetic(Arithmetic operation, const Tensor& a, const Tensor& b) {
  const DType dtype = working_dtype(a.dtype());
  if (dtype == DType::kF32) return float_arithmetic(operation, convert(a, dtype), convert(b, dtype));
  if (dtype == DType::kF64) return combine_as<double>(a, b, [=](double x, double y) { return apply(operation, x, y); });
  const auto on_integers = [&](int64_t x, int64_t y) {
    if (operation == Arithmetic::kDiv) {
      require_divisible(x, y, a.dtype());
      if (dtype == DType::kI64) return x / y;
    }
    return static_cast<int64_t>(apply<uint64_t>(operation, x, y));
  };
  return convert(combine_as<int64_t>(a, b, on_integers), dtype);
}

Tensor along_axis(const Tensor& values, size_t axis, size_t rank) {
  Extents extents(rank - axis, 1);
  extents[0] = values.size();
  return values.reshaped(std::move(extents));
}

Tensor map_reals(const Tensor& tensor, FunctionRef<double(double)> function) {
  const Reals values(tensor);
  RealBuffer result(tensor.extents());
  for (int64_t i = 0; i < values.size(); ++i) result[i] = function(values[i]);
  return result.tensor();
}

}  // namespace regraft::onnx::math
