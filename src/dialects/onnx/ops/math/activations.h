#pragma once

#include <algorithm>
#include <cmath>

// The functions that several operators share. Each gives NaN for NaN, except `thresholded_relu`.

namespace regraft::onnx::math {

inline double relu(double x) { return x < 0 ? 0 : x; }
inline double leaky_relu(double x, double alpha) { return x < 0 ? alpha * x : x; }
inline double thresholded_relu(double x, double alpha) { return x > alpha ? x : 0; }
inline double elu(double x, double alpha) { return x < 0 ? alpha * std::expm1(x) : x; }
inline double sigmoid(double x) { return x < 0 ? std::exp(x) / (1 + std::exp(x)) : 1 / (1 + std::exp(-x)); }
inline double hard_sigmoid(double x, double alpha, double beta) { return std::clamp(alpha * x + beta, 0.0, 1.0); }
inline double softplus(double x) { return relu(x) + std::log1p(std::exp(-std::fabs(x))); }
inline double softsign(double x) { return x / (1 + std::fabs(x)); }

}  // namespace regraft::onnx::math
