#include <ATen/OpMathType.h>

#include "aten_ops/softmax.h"
#include "native/softmax/LogSumExp.h"
#include "native/softmax/Softmax.h"
#include "test/softmax/Reference.h"
#include "test/support/Derivatives.h"
#include "test/support/Inputs.h"
#include "test/support/OpTest.h"

namespace aten_ops::test {
namespace {

using Plain = native::Softmax<false>;
using Log = native::Softmax<true>;

class SoftmaxGradient : public OpTest {
 protected:
  // The three backward kernels. Each layout of the gradient meets another of the saved tensor.
  void check_kernels(const at::Tensor& x, int64_t dim, at::ScalarType output_type) {
    const at::Tensor g = random(x.sizes()).to(output_type);
    const at::Tensor y = softmax(x, dim, output_type);
    const at::Tensor log_y = log_softmax(x, dim, output_type);
    const at::Tensor row_g = g.narrow(dim, 0, 1).to(dtype());
    const Expected plain = reference::softmax_backward(g, y, dim);
    const Expected logarithm = reference::log_softmax_backward(g, log_y, dim);
    const Expected total = reference::logsumexp_backward(row_g, x, dim);
    const auto gs = layouts_of(g);
    const auto ys = layouts_of(y);
    const auto log_ys = layouts_of(log_y);
    const auto xs = layouts_of(x);
    const auto row_gs = layouts_of(row_g);
    for (const Shape& pair : {Shape{0, 0}, {1, 0}, {0, 1}, {3, 1}, {2, 2}, {4, 3}}) {
      const int64_t i = pair[0];
      const int64_t j = pair[1];
      SCOPED_TRACE(c10::str(describe(gs[i]), " and ", describe(ys[j]), ", dim ", dim));
      under_each_row_plan([&] {
        EXPECT_TRUE(matches(Plain::backward(gs[i], ys[j], dim, dtype()), plain));
        EXPECT_TRUE(matches(Log::backward(gs[i], log_ys[j], dim, dtype()), logarithm));
        EXPECT_TRUE(matches(native::logsumexp_backward(row_gs[i], xs[j], dim), total));
      });
    }
  }
};

TEST_P(SoftmaxGradient, KernelsAreRightForEachRowLength) {
  for (const int64_t length : {1, 2, 5, 10, 16, 21, 33, 128, 257, 1000, 4099, 30522, 65537}) {
    check_kernels(random({2 + 2000 / length, length}, 3), 1, dtype());
  }
  expect_all_row_strategies_ran();
}

TEST_P(SoftmaxGradient, KernelsAreRightAlongOuterDims) {
  check_kernels(random({3, 21, 37}, 3), 1, dtype());
  check_kernels(random({3, 130}, 3), 0, dtype());
  check_kernels(random({1100, 40}, 3), 0, dtype());
  check_kernels(random({2, 7, 1543}, 12), 1, dtype());
}

TEST_P(SoftmaxGradient, KernelsNarrowToTheInputDtype) {
  for (const int64_t length : {3, 12, 1001, 20003}) {
    check_kernels(random({3 + 1000 / length, length}, 3), 1, at::toOpMathType(dtype()));
  }
}

TEST_P(SoftmaxGradient, KernelsKeepTheDigitsOfAPeak) {
  for (const int64_t length : {2, 5, 16, 197, 1000, 50257}) {
    const at::Tensor x = random({6, length});
    for (int64_t i = 0; i < 5; ++i) {
      x[i][i * (length - 1) / 4] = std::log(length) + 4.0 * static_cast<double>(i + 1);
    }
    check_kernels(x, 1, dtype());
  }
}

TEST_P(SoftmaxGradient, OutputThatIsNoDistributionGetsThePlainFormula) {
  const at::Tensor g = vector({1, 2, 4});
  EXPECT_TRUE(holds(Plain::backward(g, vector({1, 1, 0}), 0, dtype()), {-2, -1, 0}));
  EXPECT_TRUE(holds(Plain::backward(g, vector({1, 0.5, 0}), 0, dtype()), {-1, 0, 0}));
  EXPECT_TRUE(holds(Log::backward(g, vector({0, 0, -kInf}), 0, dtype()), {-6, -5, 4}));
  EXPECT_TRUE(
      holds(Log::backward(vector({1, kInf}), vector({0, -kInf}), 0, dtype()), {-kInf, kNaN}));
}

TEST_P(SoftmaxGradient, MaskedEntriesGetFiniteGradients) {
  const at::Tensor x = random({2, 40000});
  x.narrow(1, 0, 39000) = -kInf;
  check_kernels(x, 1, dtype());
}

TEST_P(SoftmaxGradient, GradientMayBeExpandedAlongTheLastDim) {
  for (const Shape& shape : {Shape{22, 50257}, {9, 397}}) {
    const at::Tensor x = random(shape, 8);
    const at::Tensor g = random({shape[0], 1}).expand_as(x);
    for (const int64_t dim : {0, 1}) {
      const at::Tensor y = softmax(x, dim);
      const at::Tensor log_y = log_softmax(x, dim);
      EXPECT_TRUE(
          matches(Plain::backward(g, y, dim, dtype()), reference::softmax_backward(g, y, dim)));
      EXPECT_TRUE(matches(Log::backward(g, log_y, dim, dtype()),
                          reference::log_softmax_backward(g, log_y, dim)));
    }
  }
}

TEST_P(SoftmaxGradient, AutogradIsWithinTheBoundOfTheExactGradient) {
  const at::Tensor x = leaf(random({7, 300}, 10));
  // A 16-bit output would round what backward reads.
  const at::ScalarType wide = at::toOpMathType(dtype());
  for (const at::Tensor& g : {random({7, 300}).to(wide), full({}, 2).to(wide).expand({7, 300})}) {
    EXPECT_TRUE(matches(gradient(softmax(x, -1, wide), x, g),
                        reference::softmax_backward(g, reference::softmax(x, 1).values, 1)));
    EXPECT_TRUE(
        matches(gradient(log_softmax(x, 0, wide), x, g),
                reference::log_softmax_backward(g, reference::log_softmax(x, 0).values, 0)));
  }
  const at::Tensor g = random({7, 1});
  EXPECT_TRUE(
      matches(gradient(logsumexp(x, 1), x, g.view(7)), reference::logsumexp_backward(g, x, 1)));
}

TEST_P(SoftmaxGradient, LogSumExpWeighsEqualEntriesEquallyAtAnyMagnitude) {
  const auto weights = [](double value) {
    const at::Tensor x = leaf(full({2}, value));
    return gradient(logsumexp(x, 0), x, full({}, 1));
  };
  EXPECT_TRUE(holds(weights(dtype() == at::kHalf ? -6e4 : -1e9), {0.5, 0.5}));
  EXPECT_TRUE(holds(weights(-kInf), {0, 0}));
  EXPECT_TRUE(holds(native::logsumexp_backward(full({1}, 1), vector({kInf, 3}), 0), {kNaN, 0}));
}

TEST_P(SoftmaxGradient, TakesScalarsAndEmptyTensors) {
  for (const Shape& shape : {Shape{}, Shape{0, 3}, Shape{3, 0}}) {
    const at::Tensor x = leaf(random(shape));
    for (const at::Tensor& y : {softmax(x, 0), log_softmax(x, std::nullopt)}) {
      EXPECT_TRUE(gradient(y, x, full(shape, 1)).equal(full(shape, 0)));
    }
    const at::Tensor total = logsumexp(x, 0);
    EXPECT_TRUE(gradient(total, x, full(total.sizes(), 1)).equal(full(shape, 1)));
  }
}

TEST_P(SoftmaxGradient, GuardsWhatItSaved) {
  const at::Tensor x = leaf(random({3}));
  const at::Tensor input = x.clone();
  const at::Tensor y = softmax(input, 0);
  input.zero_();  // not saved
  y.sum().backward();
  EXPECT_TRUE(throws([&] { y.sum().backward(); }, {"a second time"}));
  EXPECT_TRUE(throws([&] { softmax(x, 0).mul_(2).sum().backward(); },
                     {"modified by an inplace operation"}));
}

TEST_P(SoftmaxGradient, BackwardOperatorsRefuseBadArguments) {
  const at::Tensor y = random({2, 3});
  EXPECT_TRUE(throws([&] { Plain::backward(random({0}), y, 1, dtype()); },
                     {"_softmax_backward", "grad", "[2, 3]", "got [0]"}));
  EXPECT_TRUE(throws([&] { Log::backward(y.to(at::kInt), y, 1, dtype()); },
                     {"_log_softmax_backward", "got Int"}));
  EXPECT_TRUE(throws([&] { Plain::backward(y, y, 2, dtype()); }, {"dim", "got 2"}));
  EXPECT_TRUE(throws([&] { Plain::backward(y, y, 1, at::kLong); }, {"input_dtype", "got Long"}));
  EXPECT_TRUE(throws([&] { native::logsumexp_backward(y, y, 1); },
                     {"_logsumexp_backward", "[2, 1]", "got [2, 3]"}));
}

INSTANTIATE_OP_TESTS(SoftmaxGradient);

using SoftmaxHigherOrders = OpTest;

TEST_P(SoftmaxHigherOrders, MatchFiniteDifferences) {
  const at::Tensor point = random({2, 3, 4});
  expect_right_higher_orders([](const at::Tensor& x) { return softmax(x, 1); }, point);
  expect_right_higher_orders([](const at::Tensor& x) { return log_softmax(x, std::nullopt); },
                             point);
  expect_right_higher_orders([](const at::Tensor& x) { return logsumexp(x, {0, 2}); }, point);
}

INSTANTIATE_OP_TESTS(SoftmaxHigherOrders, {at::kCPU, at::kCUDA}, {at::kDouble});

}  // namespace
}  // namespace aten_ops::test
