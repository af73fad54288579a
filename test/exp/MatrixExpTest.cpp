#include <ATen/Context.h>
#include <ATen/ops/eye.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/tensor.h>

#include <cmath>
#include <numbers>

#include "aten_ops/exp.h"
#include "native/exp/Exponentials.h"
#include "native/exp/MatrixExp.h"
#include "native/exp/Taylor.h"
#include "test/exp/Reference.h"
#include "test/support/Derivatives.h"
#include "test/support/Inputs.h"
#include "test/support/OpTest.h"

namespace aten_ops::test {
namespace {

class MatrixExp : public OpTest {
 protected:
  static int64_t largest_small() { return native::max_small_side(dtype()); }

  // Sides for a lone thread, for teams with and without padding, and for the large path.
  static Shape sides() { return {2, 3, 4, 5, 8, 13, 20, largest_small(), largest_small() + 1}; }

  static at::Tensor random_matrices(int64_t count, int64_t side) {
    return random({count, side, side}, 2 / std::sqrt(static_cast<double>(side)));
  }

  static void check(const at::Tensor& a) {
    EXPECT_TRUE(is_near(matrix_exp(a), reference::matrix_exp(a))) << describe(a);
  }

  // `block` in the corner of a matrix of zeros, which keeps it triangular if it is.
  static at::Tensor padded(at::ArrayRef<double> block, int64_t side) {
    at::Tensor matrix = full({side, side}, 0);
    matrix.narrow(0, 0, 2).narrow(1, 0, 2).copy_(vector(block).view({2, 2}));
    return matrix;
  }

  static at::Tensor corner(const at::Tensor& matrix) {
    return matrix.narrow(0, 0, 2).narrow(1, 0, 2).contiguous();
  }
};

TEST_P(MatrixExp, IsRightForEachSideAndLayout) {
  check(random({5, 1, 1}));
  for (const int64_t side : sides()) {
    const at::Tensor a = random_matrices(5 + 1200 / side / side, side);
    const at::Tensor expected = reference::matrix_exp(a);
    for (const at::Tensor& layout : layouts_of(a)) {
      EXPECT_TRUE(is_near(matrix_exp(layout), expected)) << describe(layout);
    }
  }
}

TEST_P(MatrixExp, TakesPermutedAndExpandedBatchDimensions) {
  for (const int64_t side : {int64_t{3}, largest_small() + 1}) {
    check(random_matrices(6, side).view({2, 3, side, side}).transpose(0, 1));
    check(random_matrices(1, side).expand({2, side, side}));
  }
  EXPECT_EQ(matrix_exp(random({0, 3, 3})).sizes(), at::IntArrayRef({0, 3, 3}));
  EXPECT_EQ(matrix_exp(random({2, 0, 0})).sizes(), at::IntArrayRef({2, 0, 0}));
}

TEST_P(MatrixExp, TakesOffsetsBeyond32Bits) {
  if (!can_spread_far()) {
    return;
  }
  for (const int64_t dim : {0, 1}) {
    check(spread_far(random_matrices(9, 5), dim));
  }
}

TEST_P(MatrixExp, ZerosGiveTheIdentity) {
  for (const int64_t side : sides()) {
    EXPECT_TRUE(matrix_exp(full({3, side, side}, 0))
                    .equal(at::eye(side, options()).expand({3, side, side})));
  }
}

TEST_P(MatrixExp, RotatesByEachAngle) {
  for (const double angle : {0x1p-30, 0.25, 0.5, 1.0, 3.0}) {
    check(vector({0, -angle, angle, 0}).view({2, 2}));
  }
}

// Its neighbours need no squarings or many, are triangular, or hold NaN or inf.
TEST_P(MatrixExp, MatrixDoesNotDependOnItsBatch) {
  for (const int64_t side : sides()) {
    const at::Tensor a = random_matrices(1, side)[0];
    const at::Tensor stiff = (a - at::eye(side, options()) * 300).tril();
    const at::Tensor batch = at::stack({a * 0.01, a, stiff, a.triu(), a, a, a});
    batch[4][side - 1][0] = kNaN;
    batch[5].triu_()[0][0] = -kInf;
    const at::Tensor result = matrix_exp(batch);
    for (const int64_t i : {0, 1, 3, 6}) {
      EXPECT_TRUE(is_near(result[i], reference::matrix_exp(batch[i]))) << side << ", " << i;
      EXPECT_TRUE(side > (is_cuda() ? largest_small() : 32) ||
                  result[i].equal(matrix_exp(batch[i])));
    }
    EXPECT_TRUE(result.narrow(0, 4, 2).isnan().all().item<bool>()) << side;
  }
}

TEST_P(MatrixExp, LargeEntryDoesNotWipeOutTheRest) {
  using std::numbers::e;
  const auto expect = [](const at::Tensor& result, at::ArrayRef<double> values) {
    const at::Tensor expected = at::tensor(values, at::kDouble).view({2, 2});
    EXPECT_TRUE(matches(corner(result), {expected, expected.abs() * 30 * 0x1p-23}));
  };
  const std::vector<double> larges =
      dtype() == at::kHalf ? std::vector{0x1p14} : std::vector{0x1p27, 0x1p100};
  for (const double large : larges) {
    for (const int64_t side : {int64_t{2}, int64_t{9}, largest_small() + 1}) {
      SCOPED_TRACE(c10::str(large, ", side ", side));
      expect(matrix_exp(padded({1, large, 0, -1}, side)), {e, large * std::sinh(1), 0, 1 / e});
      expect(matrix_exp(padded({1, 0, large, 1}, side)), {e, 0, large * e, e});
      expect(matrix_exp(padded({-large, 0, 0, 1}, side)), {0, 0, 0, e});
      expect(matrix_exp(padded({-large, large, 0, 0}, side)), {0, 1, 0, 1});
    }
  }
}

TEST_P(MatrixExp, OverflowStaysOnTheDiagonal) {
  for (const int64_t side : {int64_t{2}, int64_t{9}, largest_small() + 1}) {
    for (const double large : {200.0, 3000.0}) {
      const at::Tensor result = matrix_exp(padded({large, 0, 0, 1}, side));
      EXPECT_TRUE(holds(corner(result), {std::exp(large), 0, 0, std::numbers::e}));
      EXPECT_FALSE(result.isnan().any().item<bool>());
    }
  }
}

TEST_P(MatrixExp, GradientIsTheFrechetDerivativeAtAnyScale) {
  for (const int64_t side : sides()) {
    const at::Tensor values = random_matrices(2 + 300 / side / side, side);
    values[0].triu_();
    const at::Tensor g = layouts_of(random(values.sizes()))[side % 5];
    const at::Tensor a = leaf(values);
    const at::Tensor result = matrix_exp(a);
    const at::Tensor plain = gradient(result, a, g);
    EXPECT_TRUE(is_near(plain, reference::matrix_exp_frechet(values.mH(), g), 100)) << side;
    if (dtype() != at::kHalf) {
      EXPECT_TRUE(gradient(result, a, g * 0x1p24).equal(plain * 0x1p24)) << side;
    }
  }
}

TEST_P(MatrixExp, IgnoresTheSettingsForMatmulPrecision) {
  const at::Tensor a = random_matrices(2, 128);
  const at::Tensor before = matrix_exp(a);
  at::globalContext().setFloat32MatmulPrecision("medium");
  const at::Tensor after = matrix_exp(a);
  at::globalContext().setFloat32MatmulPrecision("highest");
  EXPECT_TRUE(before.equal(after));
}

TEST_P(MatrixExp, RefusesBadArguments) {
  const at::Tensor a = random({2, 2});
  EXPECT_TRUE(throws([&] { matrix_exp(random({3})); }, {"matrix_exp", "(..., n, n)", "got [3]"}));
  EXPECT_TRUE(throws([&] { matrix_exp(random({2, 3})); }, {"(..., n, n)", "got [2, 3]"}));
  EXPECT_TRUE(throws([&] { matrix_exp(indices({1}).view({1, 1})); }, {"self", "got Long"}));
  EXPECT_TRUE(throws([&] { native::matrix_exp_frechet(a, a[0]); }, {"direction", "got [2]"}));
  EXPECT_TRUE(throws([&] { native::matrix_exp_frechet(a, a.to(at::kMeta)); }, {"got meta"}));
}

INSTANTIATE_OP_TESTS(MatrixExp, {at::kCPU, at::kCUDA}, inexact_dtypes());

using MatrixExpHigherOrders = OpTest;

TEST_P(MatrixExpHigherOrders, MatchFiniteDifferences) {
  expect_right_higher_orders(matrix_exp, random({2, 3, 3}, 0.5));
  expect_right_higher_orders(matrix_exp, random({17, 17}, 0.1));
}

INSTANTIATE_OP_TESTS(MatrixExpHigherOrders, {at::kCPU, at::kCUDA},
                     {at::kDouble, at::kComplexDouble});

template <typename T>
void expect_taylor_polynomial() {
  using Taylor = native::Taylor<T>;
  constexpr Taylor kScheme;
  // Horner's rule in the cube, on the coefficients of a polynomial.
  std::vector<T> coefficients{kScheme.leading};
  for (int step = Taylor::kSteps - 1; step >= 0; --step) {
    coefficients.insert(coefficients.begin(), kScheme.weights[step].begin(),
                        kScheme.weights[step].end());
  }
  ASSERT_EQ(coefficients.size(), Taylor::kDegree + 1);
  for (int power = 0; power <= Taylor::kDegree; ++power) {
    EXPECT_EQ(coefficients[power], static_cast<T>(1 / std::tgamma(power + 1.0L))) << power;
  }

  // At the end of its reach, the remainder changes the argument by less than one rounding.
  long double remainder = 0;
  for (int power = Taylor::kDegree + 1; power < 60; ++power) {
    remainder +=
        std::pow(-static_cast<long double>(Taylor::kReach), power) / std::tgamma(power + 1.0L);
  }
  const long double change = std::abs(remainder) * std::exp(Taylor::kReach) / Taylor::kReach;
  EXPECT_LT(change, std::numeric_limits<T>::epsilon() / 2);
  EXPECT_GT(change, std::numeric_limits<T>::epsilon() / 4);
}

TEST(Taylor, SchemeExpandsToTheTaylorPolynomial) {
  expect_taylor_polynomial<float>();
  expect_taylor_polynomial<double>();
}

TEST(Taylor, SquaringsFollowThePowersAndNotTheNorm) {
  EXPECT_EQ(native::squarings_for(0.0F, 0.0F, 0.0F), 0);
  EXPECT_EQ(native::squarings_for(100.0F, 1e4F, 1e6F), 8);
  EXPECT_EQ(native::squarings_for(1e8F, 1.0F, 1e8F), 1);  // [[1, 1e8], [0, -1]]
  EXPECT_EQ(native::squarings_for(100.0F, 100.0F, 0.0F), 1);
}

}  // namespace
}  // namespace aten_ops::test
