#include "aten_ops/losses.h"
#include "native/losses/MultiMarginLoss.h"
#include "test/losses/Reference.h"
#include "test/support/Inputs.h"
#include "test/support/OpTest.h"

namespace aten_ops::test {
namespace {

class MultiMarginLoss : public OpTest {
 protected:
  void check(const at::Tensor& x, const at::Tensor& target, int64_t p, double margin,
             const at::Tensor& weight, const char* reduction) {
    SCOPED_TRACE(c10::str(describe(x), ", p ", p, ", ", reduction));
    const Expected expected = reference::multi_margin_loss(x, target, p, margin, weight, reduction);
    under_each_row_plan([&] {
      EXPECT_TRUE(matches(multi_margin_loss(x, target, p, margin, weight, reduction), expected));
    });
  }
};

TEST_P(MultiMarginLoss, MatchesAWorkedExample) {
  const at::Tensor x = vector({0, 1, -3, 0.5}).view({1, 4});
  EXPECT_TRUE(holds(multi_margin_loss(x, indices({0})), {(2 + 1.5) / 4}));
  EXPECT_TRUE(
      holds(multi_margin_loss(x, indices({3}), 2, 1.5, vector({1, 1, 1, 3})), {3 * (1 + 4) / 4.0}));
}

TEST_P(MultiMarginLoss, IsRightForEachNumberOfClasses) {
  for (const int64_t classes : {1, 2, 10, 16, 33, 128, 257, 1000, 4099, 70001}) {
    const int64_t samples = 3 + 2000 / classes;
    const at::Tensor target = random_targets(samples, classes);
    for (const at::Tensor& x : layouts_of(random({samples, classes}))) {
      check(x, target, 1, 1.0, {}, "none");
      check(x, target, 2, 1.0, {}, "mean");
    }
  }
  expect_all_row_strategies_ran();
}

TEST_P(MultiMarginLoss, IsRightForEachOption) {
  const at::Tensor x = random({37, 50});
  const at::Tensor target = random_targets(37, 50);
  for (const int64_t p : {1, 2}) {
    for (const char* reduction : {"none", "sum", "mean"}) {
      check(x, target, p, 0.3, {}, reduction);
      check(x, target.to(at::kInt), p, -0.5, random({50}).abs(), reduction);
    }
  }
}

TEST_P(MultiMarginLoss, TakesStridedTargetAndWeight) {
  const at::Tensor x = random({20, 30});
  const at::Tensor target = layouts_of(random_targets(20, 30)).back();
  check(x, target, 1, 1.0, layouts_of(random({30})).back(), "none");
  check(x, indices({4}).expand(20), 1, 1.0, vector({2}).expand(30), "mean");
}

TEST_P(MultiMarginLoss, TakesOffsetsBeyond32Bits) {
  if (!can_spread_far()) {
    return;
  }
  const at::Tensor x = random({20, 30});
  const at::Tensor target = random_targets(20, 30);
  check(spread_far(x, 0), target, 1, 1.0, {}, "none");
  check(spread_far(x, 0), target, 1, 1.0, {}, "mean");
  check(spread_far(x, 0), target, 1, 1.0, {}, "sum");
  check(spread_far(x, 1), target, 1, 1.0, {}, "sum");
}

TEST_P(MultiMarginLoss, KeepsItsBoundOnLargeProblems) {
  check(random({1, 1 << 24}), indices({(1 << 24) - 5}), 1, 1.0, {}, "mean");
  // Equal terms all round the same way.
  check(full({2, 1 << 20}, 0), indices({0, 7}), 1, 0.1, {}, "sum");
  check(full({1 << 20, 2}, 0), random_targets(1 << 20, 2), 1, 0.1, {}, "mean");
  check(random({300000, 3}), random_targets(300000, 3), 2, 1.0, {}, "mean");
}

TEST_P(MultiMarginLoss, LargeCommonOffsetKeepsTheMargin) {
  EXPECT_TRUE(
      holds(multi_margin_loss(full({2}, dtype() == at::kHalf ? 6e4 : 1e20), indices({0})), {0.5}));
}

TEST_P(MultiMarginLoss, PropagatesNaN) {
  EXPECT_TRUE(holds(multi_margin_loss(vector({0, kNaN, 0.5}), indices({0})), {kNaN}));
  for (const int64_t classes : {3, 100}) {
    const at::Tensor x = with_special_scores(random({6, classes}));
    check(x, indices({0}).expand(6), 1, 1.0, {}, "none");
  }
}

TEST_P(MultiMarginLoss, UnreducedResultHasTheShapeOfTarget) {
  for (const Shape& shape : {Shape{}, Shape{3}, Shape{1, 3}}) {
    for (const at::Tensor& target : {indices({0}), indices({0}).squeeze()}) {
      const at::Tensor loss = multi_margin_loss(full(shape, 1), target, 1, 3.0, {}, "none");
      EXPECT_EQ(loss.sizes(), target.sizes());
      EXPECT_TRUE(holds(loss, {shape.empty() ? 0.0 : 2.0}));
    }
  }
}

TEST_P(MultiMarginLoss, EmptyBatchHasSumZeroAndMeanNaN) {
  const auto loss = [](const char* reduction) {
    return multi_margin_loss(random({0, 3}), indices({}), 1, 1.0, {}, reduction);
  };
  EXPECT_TRUE(holds(loss("sum"), {0}));
  EXPECT_TRUE(holds(loss("mean"), {kNaN}));
  EXPECT_EQ(loss("none").sizes(), at::IntArrayRef{0});
}

TEST_P(MultiMarginLoss, RefusesBadArguments) {
  const at::Tensor x = random({2, 3});
  const at::Tensor y = indices({0, 1});
  EXPECT_TRUE(throws([&] { multi_margin_loss(random({1, 1, 3}), y); },
                     {"multi_margin_loss", "self", "[1, 1, 3]"}));
  EXPECT_TRUE(throws([&] { multi_margin_loss(random({2, 0}), y); }, {"one class", "[2, 0]"}));
  EXPECT_TRUE(throws([&] { multi_margin_loss(x.to(at::kLong), y); }, {"self", "got Long"}));
  EXPECT_TRUE(throws([&] { multi_margin_loss(x, indices({0})); }, {"target", "[2]", "got [1]"}));
  EXPECT_TRUE(throws([&] { multi_margin_loss(x, y.view({2, 1})); }, {"target", "got [2, 1]"}));
  EXPECT_TRUE(throws([&] { multi_margin_loss(x, y.to(at::kFloat)); }, {"target", "got Float"}));
  EXPECT_TRUE(throws([&] { multi_margin_loss(x, y.to(at::kMeta)); }, {"target", "got meta"}));
  EXPECT_TRUE(throws([&] { multi_margin_loss(x, y, 3); }, {"p to be 1 or 2", "got 3"}));
  EXPECT_TRUE(
      throws([&] { multi_margin_loss(x, y, 1, 1, random({2})); }, {"weight", "[3]", "got [2]"}));
  EXPECT_TRUE(
      throws([&] { multi_margin_loss(x, y, 1, 1, indices({1, 1, 1})); }, {"weight", "got Long"}));
  EXPECT_TRUE(throws([&] { multi_margin_loss(x, y, 1, 1, {}, "max"); }, {"reduction", "\"max\""}));
}

INSTANTIATE_OP_TESTS(MultiMarginLoss);

class MultiMarginLossDeathTest : public OpTest {
 protected:
  static void expect_refused(const std::function<void()>& call, int64_t target) {
    expect_bad_index(call, "target is out of range",
                     {"target", "[0, 3)", c10::str("got ", target), "sample 1"});
  }
};

TEST_P(MultiMarginLossDeathTest, TargetOutOfRangeIsNamed) {
  for (const int64_t bad : {int64_t{-1}, int64_t{3}, int64_t{1} << 32}) {
    const at::Tensor x = random({2, 3});
    const at::Tensor target = indices({0, bad});
    expect_refused([&] { multi_margin_loss(x, target).cpu(); }, bad);
    expect_refused(
        [&] {
          std::get<0>(native::multi_margin_loss_backward(full({}, 1), x, target, 1, 1, {}, 1,
                                                         {true, false}))
              .cpu();
        },
        bad);
  }
}

INSTANTIATE_OP_TESTS(MultiMarginLossDeathTest, {at::kCPU, at::kCUDA}, {at::kFloat});

}  // namespace
}  // namespace aten_ops::test
