#include <cmath>

#include "aten_ops/losses.h"
#include "native/losses/MultiMarginLoss.h"
#include "test/losses/Reference.h"
#include "test/support/Derivatives.h"
#include "test/support/Inputs.h"
#include "test/support/OpTest.h"

namespace aten_ops::test {
namespace {

class MultiMarginLossGradient : public OpTest {
 protected:
  // Each of `inputs` holds the same scores. The weight gets a gradient if there is one.
  void check(const at::Tensor& grad, const std::vector<at::Tensor>& inputs,
             const at::Tensor& target, int64_t p, double margin, const at::Tensor& weight,
             const char* reduction) {
    const auto expected = reference::multi_margin_loss_backward(grad, inputs[0], target, p, margin,
                                                                weight, reduction);
    const int64_t divisor = std::string_view(reduction) == "mean" ? target.numel() : 1;
    for (const at::Tensor& x : inputs) {
      SCOPED_TRACE(c10::str(describe(x), ", p ", p, ", ", reduction));
      under_each_row_plan([&] {
        const auto [of_scores, of_weight] = native::multi_margin_loss_backward(
            grad, x, target, p, margin, weight, divisor, {true, weight.defined()});
        EXPECT_TRUE(matches(of_scores, expected[0]));
        if (weight.defined()) {
          EXPECT_TRUE(matches(of_weight, expected[1]));
        }
      });
    }
  }

  static at::Tensor gradient_of_sum(const at::Tensor& scores, int64_t p, double margin) {
    const at::Tensor x = leaf(scores);
    return gradient(multi_margin_loss(x, indices({0}), p, margin), x, full({}, 1));
  }
};

TEST_P(MultiMarginLossGradient, MatchesAWorkedExample) {
  const at::Tensor x = vector({0, 1, -3, 0.5});
  EXPECT_TRUE(holds(gradient_of_sum(x, 1, 1), {-0.5, 0.25, 0, 0.25}));
  EXPECT_TRUE(holds(gradient_of_sum(x, 2, 1), {-1.75, 1, 0, 0.75}));
}

TEST_P(MultiMarginLossGradient, IsRightForEachNumberOfClasses) {
  for (const int64_t classes : {1, 2, 5, 10, 16, 33, 128, 257, 1000, 4099, 70001}) {
    const int64_t samples = 3 + 5000 / classes;
    const at::Tensor target = random_targets(samples, classes);
    const auto inputs = layouts_of(random({samples, classes}));
    check(full({}, 3), inputs, target, 1, 1.0, {}, "sum");
    check(random({samples}), inputs, target, 2, 0.5, random({classes}), "none");
  }
  expect_all_row_strategies_ran();
}

TEST_P(MultiMarginLossGradient, AutogradGivesEitherGradientForEachOption) {
  const at::Tensor target = random_targets(37, 5).to(at::kInt);
  for (const int64_t p : {1, 2}) {
    for (const char* reduction : {"none", "sum", "mean"}) {
      const at::Tensor x = leaf(random({37, 5}));
      const at::Tensor weight = leaf(random({5}));
      const at::Tensor loss = multi_margin_loss(x, target, p, 0.3, weight, reduction);
      const at::Tensor g = random(loss.sizes());
      const auto expected =
          reference::multi_margin_loss_backward(g, x, target, p, 0.3, weight, reduction);
      EXPECT_TRUE(matches(gradient(loss, x, g), expected[0]));
      EXPECT_TRUE(matches(gradient(loss, weight, g), expected[1]));
    }
  }
}

TEST_P(MultiMarginLossGradient, TakesStridedAndExpandedArguments) {
  const auto strided = [](const at::Tensor& tensor) { return layouts_of(tensor).back(); };
  check(strided(random({20})), {random({20, 30})}, strided(random_targets(20, 30)), 1, 1.0,
        strided(random({30})), "none");
  check(full({1}, 2).expand(20), {random({30}).expand({20, 30})}, indices({4}).expand(20), 2, 1.0,
        vector({2}).expand(30), "none");
  check(full({}, 2), {random({20, 1}).expand({20, 30})}, random_targets(20, 30), 2, 1.0, {},
        "mean");
}

TEST_P(MultiMarginLossGradient, TakesOffsetsBeyond32Bits) {
  if (!can_spread_far()) {
    return;
  }
  for (const int64_t dim : {0, 1}) {
    check(random({20}), {spread_far(random({20, 30}), dim)}, random_targets(20, 30), 2, 1.0,
          random({30}), "none");
  }
}

TEST_P(MultiMarginLossGradient, KeepsItsBoundOnLargeProblems) {
  check(full({}, 1000), {random({1, 1 << 21})}, indices({12345}), 2, 1.0, {}, "sum");
  check(full({}, 1), {random({200001, 5})}, random_targets(200001, 5), 2, 1.0, {}, "sum");
  // Equal terms all round the same way.
  check(full({}, 1), {full({1 << 20, 2}, 0)}, indices({1}).expand(1 << 20), 1, 0.1, full({2}, 1),
        "mean");
}

TEST_P(MultiMarginLossGradient, IsZeroAtTheHinge) {
  for (const int64_t p : {1, 2}) {
    EXPECT_TRUE(holds(gradient_of_sum(vector({3, 2}), p, 1), {0, 0}));
  }
}

// In the scores' own precision, each of these excesses rounds to 0.
TEST_P(MultiMarginLossGradient, CountsAClassThatIsBarelyPastTheHinge) {
  const double tiny = dtype() == at::kHalf ? 0x1p-24 : 0x1p-70;
  EXPECT_TRUE(holds(gradient_of_sum(vector({4, tiny}), 1, 4), {-0.5, 0.5}));
  EXPECT_TRUE(holds(gradient_of_sum(vector({-tiny, -4}), 1, 4), {-0.5, 0.5}));
  EXPECT_TRUE(holds(gradient_of_sum(vector({tiny, -4}), 1, 4), {0, 0}));
  EXPECT_TRUE(holds(gradient_of_sum(vector({1, 0}), 1, std::nextafter(1.0, 2.0)), {-0.5, 0.5}));
}

TEST_P(MultiMarginLossGradient, PropagatesNaN) {
  EXPECT_TRUE(holds(gradient_of_sum(vector({0, kNaN, 0.5, -2}), 1, 1), {kNaN, kNaN, 0.25, 0}));
  for (const int64_t classes : {3, 100}) {
    const at::Tensor x = with_special_scores(random({6, classes}));
    for (const int64_t p : {1, 2}) {
      check(full({}, 1), {x}, indices({0}).expand(6), p, 1.0, {}, "sum");
    }
  }
}

TEST_P(MultiMarginLossGradient, HasTheShapeOfItsInput) {
  for (const Shape& shape : {Shape{}, Shape{3}, Shape{1, 3}}) {
    for (const at::Tensor& target : {indices({0}), indices({0}).squeeze()}) {
      const at::Tensor x = leaf(full(shape, 1));
      const at::Tensor weight = leaf(full(shape.empty() ? shape : Shape{3}, 3));
      const at::Tensor loss = multi_margin_loss(x, target, 1, 3.0, weight, "none");
      const auto expect = [&](const at::Tensor& input, at::ArrayRef<double> values) {
        const at::Tensor result = gradient(loss, input, full(loss.sizes(), 1));
        EXPECT_EQ(result.sizes(), input.sizes());
        EXPECT_TRUE(shape.empty() ? holds(result, {0}) : holds(result, values));
      };
      expect(x, {-2, 1, 1});
      expect(weight, {2, 0, 0});
    }
  }
}

TEST_P(MultiMarginLossGradient, EmptyBatchGivesZeroForTheWeight) {
  const at::Tensor x = leaf(random({0, 3}));
  const at::Tensor weight = leaf(random({3}));
  const at::Tensor loss = multi_margin_loss(x, indices({}), 1, 1.0, weight);
  EXPECT_EQ(gradient(loss, x, full({}, 1)).sizes(), x.sizes());
  EXPECT_TRUE(holds(gradient(loss, weight, full({}, 1)), {0, 0, 0}));
}

TEST_P(MultiMarginLossGradient, RefusesBadArguments) {
  const auto refuses = [](const at::Tensor& grad, int64_t divisor, bool wants_weight,
                          const char* what) {
    return throws(
        [&] {
          native::multi_margin_loss_backward(grad, random({2, 3}), indices({0, 1}), 1, 1, {},
                                             divisor, {true, wants_weight});
        },
        {"_multi_margin_loss_backward", what});
  };
  EXPECT_TRUE(refuses(random({0}), 1, false, "grad to have shape [2], but got [0]"));
  EXPECT_TRUE(refuses(indices({1, 1}), 1, false, "got Long"));
  EXPECT_TRUE(refuses(random({}).to(at::kMeta), 1, false, "got meta"));
  EXPECT_TRUE(refuses(random({}), 0, false, "divisor to be positive"));
  EXPECT_TRUE(refuses(random({}), 1, true, "expected a weight"));
}

INSTANTIATE_OP_TESTS(MultiMarginLossGradient);

using MultiMarginLossHigherOrders = OpTest;

TEST_P(MultiMarginLossHigherOrders, MatchFiniteDifferences) {
  const at::Tensor target = random_targets(5, 4);
  for (const int64_t p : {1, 2}) {
    for (const char* reduction : {"none", "mean"}) {
      expect_right_higher_orders(
          [&](const at::Tensor& x) {
            return multi_margin_loss(x.narrow(0, 1, 5), target, p, 1.0, x[0], reduction).square();
          },
          random({6, 4}));
    }
  }
}

INSTANTIATE_OP_TESTS(MultiMarginLossHigherOrders, {at::kCPU, at::kCUDA}, {at::kDouble});

}  // namespace
}  // namespace aten_ops::test
