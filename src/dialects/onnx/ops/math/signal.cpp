#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "dialects/onnx/ops/axes.h"
#include "dialects/onnx/ops/math/broadcast.h"
#include "dialects/onnx/ops/math/checks.h"
#include "dialects/onnx/ops/math/tables.h"
#include "support/error.h"

namespace regraft::onnx::math {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;

/// The longest transform. Its memory does not follow from the size of any operand.
constexpr int64_t kLongestTransform = int64_t{1} << 24;

struct Complex {
  double real = 0;
  double imaginary = 0;

  Complex conjugate() const { return {real, -imaginary}; }
  Complex operator+(Complex other) const { return {real + other.real, imaginary + other.imaginary}; }
  Complex operator-(Complex other) const { return {real - other.real, imaginary - other.imaginary}; }
  Complex operator*(Complex other) const {
    return {real * other.real - imaginary * other.imaginary, real * other.imaginary + imaginary * other.real};
  }
};
using Signal = std::vector<Complex>;

Complex clockwise(int64_t part, int64_t whole) {
  const double angle = -kTurn * static_cast<double>(part) / static_cast<double>(whole);
  return {std::cos(angle), std::sin(angle)};
}

/// The forward transform of one length. A length that is no power of two becomes a convolution with
/// a chirp, by Bluestein's method.
class Fourier {
 public:
  explicit Fourier(int64_t length) {
    if (length > kLongestTransform) fail("a transform may have at most {} points", kLongestTransform);
    const bool direct = std::has_single_bit<uint64_t>(length);
    const auto padded = static_cast<int64_t>(std::bit_ceil<uint64_t>(direct ? length : 2 * length));
    for (int64_t i = 0; i < padded / 2; ++i) roots_.push_back(clockwise(i, padded));
    if (direct) return;
    filter_.resize(padded);
    for (int64_t i = 0; i < length; ++i) {
      chirp_.push_back(clockwise(i * i % (2 * length), 2 * length));
      filter_[i] = filter_[(padded - i) % padded] = chirp_[i].conjugate() * Complex{1 / static_cast<double>(padded)};
    }
    filter_ = by_halving(std::move(filter_));
  }

  Signal operator()(Signal x) const {
    if (chirp_.empty()) return by_halving(std::move(x));
    for (size_t i = 0; i < x.size(); ++i) x[i] = x[i] * chirp_[i];
    x.resize(filter_.size());
    x = by_halving(std::move(x));
    for (size_t i = 0; i < x.size(); ++i) x[i] = (x[i] * filter_[i]).conjugate();
    x = by_halving(std::move(x));
    x.resize(chirp_.size());
    for (size_t i = 0; i < x.size(); ++i) x[i] = x[i].conjugate() * chirp_[i];
    return x;
  }

 private:
  /// Stockham's form of the fast transform, which needs no reordering.
  Signal by_halving(Signal x) const {
    const size_t half = x.size() / 2;
    Signal next(x.size());
    for (size_t run = 1; run <= half; run *= 2) {
      for (size_t i = 0; i < half; ++i) {
        const size_t start = i & ~(run - 1);
        next[start + i] = x[i] + x[i + half];
        next[start + i + run] = (x[i] - x[i + half]) * roots_[start];
      }
      x.swap(next);
    }
    return x;
  }

  Signal roots_;
  Signal chirp_;
  Signal filter_;
};

/// Of a tensor whose last axis holds a real part and perhaps an imaginary one.
Complex sample(const Reals& x, int64_t index) {
  return x.extents().back() == 1 ? Complex{x[index]} : Complex{x[2 * index], x[2 * index + 1]};
}

void store(RealBuffer& y, int64_t index, Complex value) {
  y[2 * index] = value.real;
  y[2 * index + 1] = value.imaginary;
}

void require_parts(Dim parts) {
  if (parts.highest() < 1 || parts.lowest() > 2) fail("the last axis must have the size 1 or 2");
}

Dim positive(Dim size) {
  if (size.highest() < 1) fail("a length must be positive");
  return size;
}

size_t transform_axis(int64_t axis, size_t rank) {
  const size_t index = normalize_axis(axis, rank);
  if (index == rank - 1) fail("the last axis cannot be transformed");
  return index;
}

int64_t default_axis(const Call& call) { return call.version() < 20 ? 1 : -2; }

void infer_dft(Inference& call) {
  require_least_rank(call, 0, 2);
  const bool one_sided = call.int_attribute("onesided") != 0;
  const bool to_real = one_sided && call.int_attribute("inverse") != 0;
  const Dim axis = call.has_operand(2) ? single_integer(call, 2) : default_axis(call);
  std::optional<Shape> shape = call.shape(0);
  if (shape) {
    require_parts(shape->back());
    if (axis.is_static()) {
      Dim& size = (*shape)[transform_axis(axis.value(), shape->size())];
      size = positive(call.has_operand(1) ? single_integer(call, 1) : (to_real ? (size - 1) * 2 : size));
      if (one_sided && !to_real) size = floor_div(size, 2) + 1;
    } else if (one_sided || call.has_operand(1)) {
      shape = Shape(shape->size());
    }
    shape->back() = to_real ? 1 : 2;
  }
  call.set_tensor(0, common_dtype(call, {0}, Domain::kFloat), std::move(shape));
}

void evaluate_dft(Evaluation& call) {
  if (set_if_empty(call)) return;
  const Reals x(call.tensor(0));
  const bool inverse = call.int_attribute("inverse") != 0;
  const size_t axis =
      transform_axis(call.has_operand(2) ? call.tensor(2).integer(0) : default_axis(call), x.extents().size());
  Extents extents = call.result_extents();
  const bool to_real = extents.back() == 1;
  const int64_t given = x.extents()[axis];
  const int64_t length = call.has_operand(1) ? call.tensor(1).integer(0) : (to_real ? extents[axis] : given);
  const Fourier transform(length);
  RealBuffer y(extents);
  extents.pop_back();
  for_each_lane(extents, axis, axis + 1, [&](const Lane& lane) {
    const int64_t first = lane.number / lane.stride * lane.stride * given + lane.number % lane.stride;
    Signal signal(length);
    for (int64_t i = 0; i < std::min(given, to_real ? length / 2 + 1 : length); ++i) {
      signal[i] = sample(x, first + i * lane.stride);
      if (to_real && i > 0) signal[length - i] = signal[i].conjugate();
    }
    signal = transform(std::move(signal));
    for (int64_t i = 0; i < lane.length; ++i) {
      const Complex value =
          inverse ? signal[(length - i) % length] * Complex{1 / static_cast<double>(length)} : signal[i];
      if (to_real) {
        y[lane[i]] = value.real;
      } else {
        store(y, lane[i], value);
      }
    }
  });
  set_converted(call, 0, y.tensor());
}

void infer_stft(Inference& call) {
  const DType dtype = common_dtype(call, {0, 2}, Domain::kFloat);
  // ONNX Runtime takes a real signal without its last axis too.
  const Shape x = shape_of_rank(call, 0, call.type(0).rank() == 2 ? 2 : 3);
  if (x.size() == 3) require_parts(x[2]);
  const Dim step = positive(single_integer(call, 1));
  Dim length = call.has_operand(2) || call.has_operand(3) ? shape_of_rank(call, 2, 1)[0] : x[1];
  if (call.has_operand(3)) length = same_size(length, single_integer(call, 3));
  if (less(x[1], positive(length)) == Answer::kYes) fail("a frame is longer than the signal");
  const Dim bins = call.int_attribute("onesided") != 0 ? floor_div(length, 2) + 1 : length;
  const bool is_real = x.size() == 2 || x[2].is(1);
  // For a complex signal, ONNX Runtime ignores 'onesided'.
  call.set_tensor(0, dtype,
                  Shape{x[0], floor_div(x[1] - length, step) + 1, is_real || bins == length ? bins : Dim(), 2});
}

void evaluate_stft(Evaluation& call) {
  if (set_if_empty(call)) return;
  const Tensor& input = call.tensor(0);
  const int64_t samples = input.extents()[1];
  const Reals x(input.rank() == 2 ? input.reshaped({input.size(), 1}) : input);
  const int64_t step = call.tensor(1).integer(0);
  const int64_t length =
      call.has_operand(2) ? call.tensor(2).size() : (call.has_operand(3) ? call.tensor(3).integer(0) : samples);
  const Reals window(call.has_operand(2) ? call.tensor(2) : Tensor::splat(Tensor::scalar(DType::kF64, 1), {length}));
  const Fourier transform(length);
  const Extents extents = call.result_extents();
  RealBuffer y(extents);
  for (int64_t frame = 0; frame < extents[0] * extents[1]; ++frame) {
    const int64_t first = frame / extents[1] * samples + frame % extents[1] * step;
    Signal signal(length);
    for (int64_t i = 0; i < length; ++i) signal[i] = sample(x, first + i) * Complex{window[i]};
    signal = transform(std::move(signal));
    for (int64_t i = 0; i < extents[2]; ++i) store(y, frame * extents[2] + i, signal[i]);
  }
  set_converted(call, 0, y.tensor());
}

void infer_window(Inference& call) {
  call.set_tensor(0, dtype_attribute(call, "output_datatype"), Shape{positive(single_integer(call, 0))});
}

void sum_cosines(Evaluation& call, double constant, double first, double second) {
  RealBuffer y(call.result_extents());
  const int64_t period = call.int_attribute("periodic") != 0 ? y.size() : y.size() - 1;
  if (period == 0) fail("a symmetric window of one element is undefined");
  for (int64_t i = 0; i < y.size(); ++i) {
    y[i] = constant - first * clockwise(i, period).real + second * clockwise(2 * i, period).real;
  }
  set_converted(call, 0, y.tensor());
}

void evaluate_hann(Evaluation& call) { sum_cosines(call, 0.5, 0.5, 0); }
void evaluate_blackman(Evaluation& call) { sum_cosines(call, 0.42, 0.5, 0.08); }

void evaluate_hamming(Evaluation& call) {
  if (call.version() < 29) return sum_cosines(call, 25.0 / 46, 21.0 / 46, 0);
  sum_cosines(call, call.float_attribute("alpha"), call.float_attribute("beta"), 0);
}

void infer_mel_weight_matrix(Inference& call) {
  const Shape shape{floor_div(positive(single_integer(call, 1)), 2) + 1, positive(single_integer(call, 0))};
  call.set_tensor(0, dtype_attribute(call, "output_datatype"), shape);
}

}  // namespace

Table signal_operators() {
  return {
      {"BlackmanWindow", infer_window, evaluate_blackman}, {"DFT", infer_dft, evaluate_dft},
      {"HammingWindow", infer_window, evaluate_hamming},   {"HannWindow", infer_window, evaluate_hann},
      {"MelWeightMatrix", infer_mel_weight_matrix},        {"STFT", infer_stft, evaluate_stft},
  };
}

}  // namespace regraft::onnx::math
