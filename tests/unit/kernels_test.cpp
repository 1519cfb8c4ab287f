#include <gtest/gtest.h>

#include <cfenv>
#include <cmath>
#include <random>
#include <vector>

#include "ir/dtype.h"
#include "kernels/elementwise.h"
#include "kernels/gemm.h"
#include "kernels/target.h"
#include "kernels/transpose.h"

namespace regraft::kernels {
namespace {

constexpr int kFaults = FE_OVERFLOW | FE_UNDERFLOW | FE_INVALID | FE_DIVBYZERO;

class Kernels : public testing::TestWithParam<Target> {
 protected:
  void SetUp() override {
    limit_target(GetParam());
    if (active_target() != GetParam()) GTEST_SKIP() << "this processor lacks the target";
    std::feclearexcept(FE_ALL_EXCEPT);
  }
  void TearDown() override { limit_target(Target::kAvx3); }

  /// Small whole numbers but for 0, so that sums of products are exact in any order.
  std::vector<float> numbers(int64_t count) {
    std::vector<float> values(count);
    for (float& value : values) value = static_cast<float>(random_() % 8) * 2 - 7;
    return values;
  }

  std::mt19937 random_{1};
};

TEST_P(Kernels, TransposeMovesEveryElement) {
  for (const size_t size : {1, 2, 3, 4, 8}) {
    for (const auto& [rows, columns] : {std::pair(1, 5), {36, 68}, {33, 70}}) {
      std::vector<uint8_t> source(rows * columns * size);
      for (uint8_t& byte : source) byte = random_();
      std::vector<uint8_t> want(source.size());
      for (size_t i = 0; i < source.size(); ++i) {
        want[(i / size % columns * rows + i / size / columns) * size + i % size] = source[i];
      }
      std::vector<uint8_t> got(source.size());
      transpose(source.data(), got.data(), rows, columns, size);
      EXPECT_EQ(got, want) << rows << " by " << columns << " of size " << size;
    }
  }
}

TEST_P(Kernels, ArithmeticMatchesPlainLoopsAndRaisesNoFlagOfItsOwn) {
  for (const int64_t count : {1, 7, 16, 37}) {
    const std::vector<float> a = numbers(count);
    const std::vector<float> b = numbers(count);
    for (int variant = 0; variant < 16; ++variant) {
      const kernels::Run left{a.data(), (variant & 4) != 0};
      const kernels::Run right{b.data(), (variant & 8) != 0};
      std::vector<float> got(count);
      arithmetic(static_cast<Arithmetic>(variant % 4), left, right, got.data(), count);
      for (int64_t i = 0; i < count; ++i) {
        const float x = a[left.repeats ? 0 : i];
        const float y = b[right.repeats ? 0 : i];
        const float want[] = {x + y, x - y, x * y, x / y};
        ASSERT_EQ(got[i], want[variant % 4]);
      }
    }
  }
  EXPECT_EQ(std::fetestexcept(kFaults), 0);
}

TEST_P(Kernels, HalvesConvertAsMinifloatDoes) {
  const Minifloat& half = *minifloat_of(DType::kF16);
  std::vector<uint16_t> codes(0x10000);
  for (size_t i = 0; i < codes.size(); ++i) codes[i] = i;
  std::vector<float> values(codes.size());
  widen_f16(codes.data(), values.data(), std::ssize(codes));
  for (size_t i = 0; i < codes.size(); ++i) {
    ASSERT_TRUE(values[i] == half.decode(i) || (std::isnan(values[i]) && std::isnan(half.decode(i)))) << i;
  }
  std::vector<float> ties(0x7C00);
  for (size_t i = 0; i < ties.size(); ++i) ties[i] = (values[i] + values[i + 1]) / 2;
  narrow_to_f16(ties.data(), codes.data(), std::ssize(ties));
  for (size_t i = 0; i < ties.size(); ++i) ASSERT_EQ(codes[i], half.encode(ties[i])) << i;
}

TEST_P(Kernels, NarrowingRaisesTheFlagsOfEachElement) {
  for (const auto& [value, flags] :
       {std::pair(1e5F, FE_OVERFLOW), {1e-9F, FE_UNDERFLOW}, {0x1p-24F, 0}, {HUGE_VALF, 0}}) {
    for (const size_t position : {3, 34}) {
      std::vector<float> values = numbers(35);
      values[position] = value;
      std::vector<uint16_t> codes(values.size());
      std::feclearexcept(FE_ALL_EXCEPT);
      narrow_to_f16(values.data(), codes.data(), std::ssize(values));
      EXPECT_EQ(std::fetestexcept(kFaults), flags) << value << " at " << position;
    }
  }
}

TEST_P(Kernels, GemmMatchesPlainLoopsInEachLayout) {
  for (const ProductSize size : {ProductSize{1, 1, 1}, {3, 2, 0}, {12, 64, 5}, {7, 35, 260}, {7, 390, 3}}) {
    const std::vector<float> left = numbers(size.rows * size.depth);
    const std::vector<float> right = numbers(size.depth * size.columns);
    for (const bool transposes : {false, true}) {
      const Matrix a = transposes ? Matrix{left.data(), 1, size.rows} : Matrix{left.data(), size.depth, 1};
      const Matrix b = transposes ? Matrix{right.data(), 1, size.depth} : Matrix{right.data(), size.columns, 1};
      const int64_t stride = size.columns + 1;
      std::vector<float> got(size.rows * stride, -1);
      std::vector<float> want = got;
      for (int64_t i = 0; i < size.rows; ++i) {
        for (int64_t j = 0; j < size.columns; ++j) {
          float& sum = want[i * stride + j] = 0;
          for (int64_t k = 0; k < size.depth; ++k) {
            sum += a.data[i * a.row_stride + k * a.column_stride] * b.data[k * b.row_stride + j * b.column_stride];
          }
        }
      }
      gemm(size, a, b, got.data(), stride);
      EXPECT_EQ(got, want) << size.rows << " by " << size.columns << " by " << size.depth;
    }
  }
}

TEST_P(Kernels, GemmRaisesNoFlagBeyondTheEdge) {
  const float infinity = HUGE_VALF;
  float product = 0;
  gemm({1, 1, 1}, {&infinity, 1, 1}, {&infinity, 1, 1}, &product, 1);
  EXPECT_EQ(product, infinity);
  EXPECT_EQ(std::fetestexcept(kFaults), 0);
}

INSTANTIATE_TEST_SUITE_P(Targets, Kernels, testing::Values(Target::kBaseline, Target::kAvx2, Target::kAvx3));

}  // namespace
}  // namespace regraft::kernels
