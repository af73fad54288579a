#include "aten_ops/linear_combination.h"
#include "test/support/Inputs.h"
#include "test/support/OpTest.h"
#include "test/support/References.h"

namespace aten_ops::test {
namespace {

class LinearCombination : public OpTest {
 protected:
  static void check(const at::Tensor& input, const at::Tensor& coefficients) {
    EXPECT_TRUE(matches(linear_combination(input, coefficients),
                        reference::linear_combination(input, coefficients)))
        << describe(input) << "; coefficients " << describe(coefficients);
  }
};

TEST_P(LinearCombination, MatchesAWorkedExample) {
  const at::Tensor input = vector({1, 2, 10, 20}).view({2, 2});
  const at::Tensor coefficients = vector({1, 0, 2, -1, 0, 3}).view({3, 2});
  EXPECT_TRUE(holds(linear_combination(input, coefficients), {1, 2, -8, -16, 30, 60}));
}

TEST_P(LinearCombination, IsRightForEachNumberOfTermsAndOutputs) {
  for (const int64_t m : {1, 5, 8, 9, 17}) {
    for (const int64_t n : {1, 5, 8, 16, 33}) {
      check(random({n, 200}), random({m, n}));
      check(random({n, 131}), random({m, n}));
    }
  }
}

TEST_P(LinearCombination, IsRightInEachLayout) {
  for (const Shape& shape :
       {Shape{3}, Shape{3, 1}, Shape{3, 5, 7}, Shape{3, 4, 2, 160}, Shape{3, 70001}}) {
    for (const at::Tensor& input : layouts_of(random(shape))) {
      check(input, random({4, 3}));
    }
  }
  for (const at::Tensor& coefficients : layouts_of(random({4, 3}))) {
    check(random({3, 64}), coefficients);
  }
  check(random({3, 5, 160}).narrow(2, 16, 128), random({4, 3}));
  check(random({1, 1, 64}).expand({3, 5, 64}), random({1, 3}).expand({4, 3}));
}

TEST_P(LinearCombination, TakesOffsetsBeyond32Bits) {
  if (!can_spread_far()) {
    return;
  }
  check(spread_far(random({3, 4, 16}), 0), random({2, 3}));
  check(spread_far(random({3, 4, 16}), 1), random({2, 3}));
}

TEST_P(LinearCombination, RoundsOnce) {
  EXPECT_TRUE(holds(linear_combination(full({4096}, 1), full({1, 4096}, 1)), {4096}));
}

TEST_P(LinearCombination, FollowsIEEEForSpecialValues) {
  const at::Tensor input = vector({kInf, 1, kNaN, 1, 1, 1}).view({2, 3});
  EXPECT_TRUE(holds(linear_combination(input, vector({0, 1, -1, 1}).view({2, 2})),
                    {kNaN, 1, kNaN, -kInf, 0, kNaN}));
}

TEST_P(LinearCombination, NoTermsGiveZerosAndNoElementsGiveNone) {
  EXPECT_TRUE(holds(linear_combination(random({0, 2}), random({2, 0})), {0, 0, 0, 0}));
  EXPECT_EQ(linear_combination(random({2, 0}), random({3, 2})).sizes(), at::IntArrayRef({3, 0}));
  EXPECT_EQ(linear_combination(random({2, 4}), random({0, 2})).sizes(), at::IntArrayRef({0, 4}));
}

TEST_P(LinearCombination, RefusesBadArguments) {
  const auto refuses = [](const at::Tensor& input, const at::Tensor& coefficients,
                          const char* what) {
    return throws([&] { linear_combination(input, coefficients); }, {"linear_combination", what});
  };
  const at::Tensor input = random({3, 4});
  EXPECT_TRUE(refuses(input, random({2, 4}), "coefficients to have 3 columns"));
  EXPECT_TRUE(refuses(input, random({2, 2}), "got shape [2, 2]"));
  EXPECT_TRUE(refuses(input, random({1, 2, 3}), "got [1, 2, 3]"));
  EXPECT_TRUE(refuses(random({}), random({1, 1}), "input to have shape (n, ...)"));
  EXPECT_TRUE(refuses(input, random({2, 3}).to(at::kComplexFloat), "got ComplexFloat"));
  EXPECT_TRUE(refuses(input, random({2, 3}).to(at::kMeta), "got meta"));
}

INSTANTIATE_OP_TESTS(LinearCombination);

}  // namespace
}  // namespace aten_ops::test
