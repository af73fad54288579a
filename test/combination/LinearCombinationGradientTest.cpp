#include <ATen/ops/real.h>

#include "aten_ops/combination.h"
#include "native/combination/LinearCombination.h"
#include "test/combination/Reference.h"
#include "test/support/Derivatives.h"
#include "test/support/Inputs.h"
#include "test/support/OpTest.h"

namespace aten_ops::test {
namespace {

class LinearCombinationGradient : public OpTest {
 protected:
  static void check(const at::Tensor& grad, const at::Tensor& values, const at::Tensor& matrix,
                    const std::array<Expected, 2>& expected) {
    SCOPED_TRACE(c10::str("grad ", describe(grad), "; input ", describe(values)));
    const at::Tensor input = leaf(values);
    const at::Tensor coefficients = leaf(matrix);
    const at::Tensor out = linear_combination(input, coefficients);
    EXPECT_TRUE(matches(gradient(out, input, grad), expected[0]));
    EXPECT_TRUE(matches(gradient(out, coefficients, grad), expected[1]));
  }

  static void check(const at::Tensor& grad, const at::Tensor& input, const at::Tensor& matrix) {
    check(grad, input, matrix, reference::linear_combination_backward(grad, input, matrix));
  }
};

// Few and many sums, short and long: each takes another route, or another block of a kernel.
TEST_P(LinearCombinationGradient, IsRightForEachSizeAndLayout) {
  for (const Shape& size : {Shape{1, 1, 1},
                            {5, 5, 1024},
                            {1, 8, 70001},
                            {9, 17, 2056},
                            {30, 3, 300},
                            {3, 40, 20},
                            {50, 60, 1100}}) {
    const auto grads = layouts_of(random({size[0], size[2]}));
    const auto inputs = layouts_of(random({size[1], size[2]}));
    const at::Tensor coefficients = random({size[0], size[1]});
    const auto expected = reference::linear_combination_backward(grads[0], inputs[0], coefficients);
    for (size_t i = 0; i < grads.size(); ++i) {
      check(grads[i], inputs[2 * i % inputs.size()], coefficients, expected);
    }
  }
}

// Whatever the length of a run or a part, one of these leaves a tail of one term or one pack.
TEST_P(LinearCombinationGradient, CountsTheShortestTail) {
  for (const int64_t tail : {1, 2, 4, 8}) {
    check(random({2, 1024 + tail}), random({3, 1024 + tail}), random({2, 3}));
  }
}

TEST_P(LinearCombinationGradient, TakesAnyRankAndExpandedOrConjugateTensors) {
  check(random({4}), random({3}), random({4, 3}));
  check(random({4, 5, 70}).conj(), random({70, 5, 3}).permute({2, 1, 0}), random({4, 3}).conj());
  check(random({1, 1, 1}).expand({4, 5, 70}), random({3, 1, 70}).expand({3, 5, 70}).conj(),
        random({4, 3}));
}

TEST_P(LinearCombinationGradient, RealCoefficientsGetARealGradient) {
  check(random({4, 5, 70}), random({3, 5, 70}), at::real(random({4, 3})));
  check(random({4, 300}).conj(), random({300, 3}).t().conj(), at::real(random({4, 3})));
}

// Equal terms all round the same way, so one running sum would be off by a part in a thousand.
TEST_P(LinearCombinationGradient, KeepsItsBoundOnLongSums) {
  check(full({1, 1 << 20}, 0.1), full({2, 1 << 20}, 0.3), full({1, 2}, 1));
  check(full({1 << 18, 9}, 0.1), full({1, 9}, 1), full({1 << 18, 1}, 0.3));
  check(full({60000, 9}, 0.1), full({1, 9}, 1), full({60000, 1}, 0.3));
}

TEST_P(LinearCombinationGradient, TakesOffsetsBeyond32Bits) {
  if (!can_spread_far()) {
    return;
  }
  for (const int64_t dim : {0, 1}) {
    check(random({2, 512}), spread_far(random({3, 512}), dim), random({2, 3}));
  }
}

TEST_P(LinearCombinationGradient, EmptySumsGiveZeros) {
  const at::Tensor coefficients = leaf(random({1, 2}));
  EXPECT_TRUE(holds(
      gradient(linear_combination(random({2, 0}), coefficients), coefficients, random({1, 0})),
      {0, 0}));
  const at::Tensor input = leaf(random({2}));
  EXPECT_TRUE(
      holds(gradient(linear_combination(input, random({0, 2})), input, random({0})), {0, 0}));
}

TEST_P(LinearCombinationGradient, InnerProductsRefuseBadArguments) {
  const auto refuses = [](const at::Tensor& a, const at::Tensor& b, const char* what) {
    return throws([&] { native::inner_products(a, b); }, {"_inner_products", what});
  };
  EXPECT_TRUE(refuses(random({2, 3}), random({4, 5}), "b to have shape [4, 3], but got [4, 5]"));
  EXPECT_TRUE(refuses(random({2, 3}), random({4, 3, 1}), "got [4, 3, 1]"));
  EXPECT_TRUE(refuses(random({}), random({1}), "0-d"));
  EXPECT_TRUE(refuses(indices({1}), indices({1}), "got Long"));
  EXPECT_TRUE(refuses(random({1}), indices({1}), "got Long"));
  EXPECT_TRUE(refuses(random({1}), random({1}).to(at::kMeta), "got meta"));
}

INSTANTIATE_OP_TESTS(LinearCombinationGradient, {at::kCPU, at::kCUDA}, inexact_dtypes());

using LinearCombinationHigherOrders = OpTest;

TEST_P(LinearCombinationHigherOrders, MatchFiniteDifferences) {
  expect_right_higher_orders([](const at::Tensor& x) { return linear_combination(x, x[1].t()); },
                             random({3, 3, 2}));
  expect_right_higher_orders(
      [](const at::Tensor& x) { return linear_combination(x, at::real(x[1].t())); },
      random({3, 3, 2}));
}

INSTANTIATE_OP_TESTS(LinearCombinationHigherOrders, {at::kCPU, at::kCUDA},
                     {at::kDouble, at::kComplexDouble});

}  // namespace
}  // namespace aten_ops::test
