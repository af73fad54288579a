// What logsumexp does not share with softmax; SoftmaxTest.cpp covers its rows.

#include <cmath>

#include "aten_ops/softmax.h"
#include "test/softmax/Reference.h"
#include "test/support/Inputs.h"
#include "test/support/OpTest.h"

namespace aten_ops::test {
namespace {

using LogSumExp = OpTest;

TEST_P(LogSumExp, ReducesAnySetOfDims) {
  const at::Tensor values = random({3, 4, 5, 6}, 3);
  for (const at::Tensor& x : layouts_of(values)) {
    SCOPED_TRACE(describe(x));
    EXPECT_TRUE(matches(logsumexp(x, {1, 2}), reference::logsumexp(values.flatten(1, 2), 1)));
    EXPECT_TRUE(
        matches(logsumexp(x, {-1, 1}), reference::logsumexp(values.transpose(1, 2).flatten(2), 2)));
    EXPECT_TRUE(matches(logsumexp(x, std::nullopt), reference::logsumexp(values.flatten(), 0)));
    EXPECT_TRUE(logsumexp(x, {0, 2}, true).equal(logsumexp(x, {0, 2}).view({1, 4, 1, 6})));
    EXPECT_EQ(logsumexp(x, std::nullopt, true).sizes(), at::IntArrayRef({1, 1, 1, 1}));
  }
}

TEST_P(LogSumExp, KeepsItsBoundWhenTheResultCancelsToZero) {
  for (const int64_t length : {1000, 70001, 5000011}) {
    const at::Tensor x = full({length}, -std::log(length));
    const Expected expected = reference::logsumexp(x, 0);
    under_each_row_plan([&] { EXPECT_TRUE(matches(logsumexp(x, 0), expected)); });
  }
}

TEST_P(LogSumExp, NaNWinsOverInfinity) {
  EXPECT_TRUE(holds(logsumexp(vector({kInf, kNaN}), 0), {kNaN}));
  EXPECT_TRUE(holds(logsumexp(vector({kInf, -kInf, 1, kInf}), 0), {kInf}));
  EXPECT_TRUE(holds(logsumexp(vector({-kInf, -kInf}), 0), {-kInf}));
}

TEST_P(LogSumExp, TakesScalarsAndEmptyTensors) {
  EXPECT_TRUE(logsumexp(full({}, 0.3), 0, true).equal(full({}, 0.3)));
  EXPECT_TRUE(logsumexp(full({}, 0.3), std::nullopt).equal(full({}, 0.3)));
  EXPECT_TRUE(holds(logsumexp(random({0, 2}), 0), {-kInf, -kInf}));
  EXPECT_EQ(logsumexp(random({0, 2}), 1).sizes(), at::IntArrayRef{0});
}

TEST_P(LogSumExp, IntegersGiveTheDefaultDtype) {
  const at::Tensor result = logsumexp(indices({0, 1, 2}), 0);
  EXPECT_EQ(result.scalar_type(), at::kFloat);
  EXPECT_TRUE(matches(result, reference::logsumexp(indices({0, 1, 2}), 0)));
}

TEST_P(LogSumExp, RefusesBadArguments) {
  const at::Tensor x = random({2, 3});
  EXPECT_TRUE(throws([&] { logsumexp(x, at::IntArrayRef{}); }, {"logsumexp", "dim", "empty list"}));
  EXPECT_TRUE(throws([&] { logsumexp(x, {1, -1}); }, {"once", "[1, -1]"}));
  EXPECT_THROW(logsumexp(x, 2), c10::IndexError);
  EXPECT_TRUE(throws([&] { logsumexp(x.to(at::kComplexFloat), 0); }, {"self", "got ComplexFloat"}));
}

INSTANTIATE_OP_TESTS(LogSumExp);

}  // namespace
}  // namespace aten_ops::test
