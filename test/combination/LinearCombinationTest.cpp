#include <ATen/Context.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/real.h>

#include "aten_ops/combination.h"
#include "test/combination/Reference.h"
#include "test/support/Inputs.h"
#include "test/support/OpTest.h"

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
      check(random({n, 1031}), random({m, n}));
    }
  }
}

// Many outputs, many terms, few positions: each takes another route, or another block of a kernel.
TEST_P(LinearCombination, IsRightForLargeMatricesInEachLayout) {
  for (const Shape& size : {Shape{130, 16, 200},
                            {131, 140, 50},
                            {3, 60, 500},
                            {70, 300, 1},
                            {2, 1024, 40},
                            {5, 3000, 3},
                            {2, 70000, 9}}) {
    const auto inputs = layouts_of(random({size[1], size[2]}));
    const auto coefficients = layouts_of(random({size[0], size[1]}, 0.1));
    const Expected expected = reference::linear_combination(inputs[0], coefficients[0]);
    for (size_t i = 0; i < inputs.size(); ++i) {
      const at::Tensor& other = coefficients[2 * i % inputs.size()];
      EXPECT_TRUE(matches(linear_combination(inputs[i], other), expected))
          << describe(inputs[i]) << "; coefficients " << describe(other);
    }
  }
  check(random({1, 3, 1}).expand({200, 3, 20}), random({1, 1}).expand({50, 200}));
}

TEST_P(LinearCombination, IgnoresTheSettingsForMatmulPrecision) {
  const at::Tensor input = random({128, 256});
  const at::Tensor coefficients = random({128, 128});
  const at::Tensor before = linear_combination(input, coefficients);
  at::globalContext().setFloat32MatmulPrecision("medium");
  const at::Tensor after = linear_combination(input, coefficients);
  EXPECT_EQ(at::globalContext().float32MatmulPrecision(), at::Float32MatmulPrecision::MEDIUM);
  at::globalContext().setFloat32MatmulPrecision("highest");
  EXPECT_TRUE(before.equal(after));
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
  check(spread_far(random({2, 100}), 1).t(), random({2, 100}));
  check(random({100, 64}), spread_far(random({2, 100}), 0));
}

TEST_P(LinearCombination, RoundsOnce) {
  EXPECT_TRUE(holds(linear_combination(full({4096}, 1), full({1, 4096}, 1)), {4096}));
  for (const int64_t n : {300, 4096}) {
    check(full({n, 40}, 1), full({2, n}, 1));
  }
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
  EXPECT_TRUE(refuses(input, random({2, 3}).to(at::kMeta), "got meta"));
  for (const at::ScalarType other : {at::kBool, at::kLong, at::kHalf, at::kFloat, at::kDouble,
                                     at::kComplexFloat, at::kComplexDouble}) {
    if (other != dtype() && other != c10::toRealValueType(dtype())) {
      EXPECT_TRUE(refuses(input, input.new_ones({2, 3}, other), c10::str("got ", other).c_str()));
    }
  }
  const at::Tensor tiny = input.new_empty({3, 3}, at::kFloat8_e5m2);
  EXPECT_TRUE(refuses(tiny, tiny, "got Float8_e5m2"));
}

INSTANTIATE_OP_TESTS(LinearCombination, {at::kCPU, at::kCUDA}, inexact_dtypes());

using RealCombination = LinearCombination;

TEST_P(RealCombination, FollowsIEEEForSpecialValues) {
  const at::Tensor input = vector({kInf, 1, kNaN, 1, 1, 1}).view({2, 3});
  EXPECT_TRUE(holds(linear_combination(input, vector({0, 1, -1, 1}).view({2, 2})),
                    {kNaN, 1, kNaN, -kInf, 0, kNaN}));
  for (const int64_t n : {3, 20, 3000}) {
    const at::Tensor terms = full({n, 3}, 0);
    terms[n - 1] = vector({kInf, 1, kNaN});
    EXPECT_TRUE(holds(linear_combination(terms, full({1, n}, 1)), {kInf, 1, kNaN}));
  }
}

INSTANTIATE_OP_TESTS(RealCombination);

using ComplexCombination = LinearCombination;

TEST_P(ComplexCombination, MultipliesAsComplexNumbers) {
  const at::Tensor i = full({1, 1}, 1) * c10::complex<double>(0, 1);
  EXPECT_TRUE(holds(linear_combination(i, i), {-1}));
  EXPECT_TRUE(holds(linear_combination(i.conj(), i), {1}));
  EXPECT_TRUE(holds(linear_combination(i, i.conj()), {1}));
}

TEST_P(ComplexCombination, TakesRealCoefficients) {
  for (const Shape& shape : {Shape{3}, Shape{5, 7, 66}, Shape{200, 33}}) {
    for (const at::Tensor& input : layouts_of(random(shape))) {
      check(input, at::real(random({40, shape[0]})));
    }
  }
}

INSTANTIATE_OP_TESTS(ComplexCombination, {at::kCPU, at::kCUDA},
                     {at::kComplexFloat, at::kComplexDouble});

class ExactCombination : public OpTest {
 protected:
  // Any bits, but for bool, where few are true.
  static at::Tensor random_bits(at::IntArrayRef shape) {
    const at::Tensor bits = at::empty(shape, at::kLong).random_(INT64_MIN, INT64_MAX);
    return (dtype() == at::kBool ? bits.remainder(6) == 0 : bits).to(dtype());
  }

  // In 64 bits that wrap. The cast then keeps the low ones, or tells whether the count is 0.
  static at::Tensor expected(const at::Tensor& input, const at::Tensor& coefficients) {
    const at::Tensor terms = coefficients.to(at::kLong).unsqueeze(2) * input.to(at::kLong);
    return terms.sum(1).to(dtype());
  }
};

TEST_P(ExactCombination, WrapsOrIsAnOrOfAnds) {
  for (const Shape& size : {Shape{1, 1, 1}, {5, 5, 520}, {17, 33, 831}, {130, 140, 8}}) {
    const at::Tensor values = random_bits({size[1], size[2]});
    const at::Tensor coefficients = random_bits({size[0], size[1]});
    for (const at::Tensor& input : layouts_of(values.to(options()))) {
      EXPECT_TRUE(linear_combination(input, coefficients.to(options()))
                      .cpu()
                      .equal(expected(values, coefficients)))
          << describe(input);
    }
  }
}

TEST_P(ExactCombination, ManyOnesDoNotWrapABool) {
  const at::Tensor sum = linear_combination(full({256}, 1), full({1, 256}, 1));
  EXPECT_EQ(sum.item<int64_t>(), dtype() == at::kBool ? 1 : sum.element_size() == 1 ? 0 : 256);
}

TEST_P(ExactCombination, NoTermsGiveZeros) {
  EXPECT_EQ(linear_combination(full({0}, 1), full({1, 0}, 1)).item<int64_t>(), 0);
}

INSTANTIATE_OP_TESTS(ExactCombination, {at::kCPU, at::kCUDA},
                     {at::kBool, at::kByte, at::kChar, at::kShort, at::kInt, at::kLong, at::kUInt16,
                      at::kUInt32, at::kUInt64});

}  // namespace
}  // namespace aten_ops::test
