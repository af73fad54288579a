#include <ATen/OpMathType.h>

#include "test/alignment/Fixture.h"
#include "test/support/Inputs.h"

namespace aten_ops::test {
namespace {

class ForcedAlign : public AlignmentTest {
 protected:
  static testing::AssertionResult are(const at::Tensor& labels, at::IntArrayRef expected) {
    return testing::AssertionResult(labels.flatten().equal(indices(expected))) << labels;
  }

  static at::Tensor path_of(const Alignment& alignment) {
    return std::get<0>(alignment.best_paths());
  }
};

using LongForcedAlign = ForcedAlign;

TEST_P(ForcedAlign, TiedPredecessorsStillGiveABestPath) {
  const auto [labels, scores] =
      forced_align(vector({0, -2, -2, 0, -2, -2, -2, 0, -2}).view({3, 3}), indices({1, 2}));
  EXPECT_TRUE(are(labels, {1, 0, 2}));
  EXPECT_TRUE(holds(scores, {-2, 0, -2}));
  EXPECT_EQ(scores.scalar_type(), at::toOpMathType(dtype()));
}

TEST_P(ForcedAlign, OfEqualPathsTheOneThatIsFurthestAlongWins) {
  EXPECT_TRUE(are(path_of(single(full({7, 3}, -1), {1, 2, 2})), {1, 2, 0, 2, 0, 0, 0}));
}

TEST_P(ForcedAlign, PaddingAndFailuresAreMarked) {
  Alignment alignment = filling(full({5, 4, 3}, -1), 2);
  alignment.targets = indices({1, 2, 1, 1, 1, 2, 1, 2, -1, -1}).view({5, 2});
  alignment.frames = indices({3, 2, 3, 3, 1});
  alignment.labels[4] = 0;
  alignment.scores[0][3] = kNaN;
  alignment.scores[2].select(1, 2) = -kInf;
  alignment.scores[3][1][1] = kInf;
  const auto [labels, scores] = alignment.best_paths();
  EXPECT_TRUE(are(labels.amax(1), {2, -1, -1, -1, 0}));
  EXPECT_TRUE(are(labels[0], {1, 2, 0, -1}));
  EXPECT_TRUE(holds(scores, {-1,    -1, -1,   0,    -kInf, -kInf, 0,  0, -kInf, -kInf,
                             -kInf, 0,  kNaN, kNaN, kNaN,  0,     -1, 0, 0,     0}));
}

TEST_P(ForcedAlign, EmptyBatchesTargetsAndFrames) {
  for (const Shape& shape : {Shape{0, 4, 3}, {2, 0, 3}, {2, 4, 3}}) {
    expect_best_paths(filling(random(shape), 0));
    expect_best_paths(filling(random(shape), 2));
  }
}

TEST_P(ForcedAlign, EachDimensionMayReachFar) {
  if (!can_spread_far()) {
    return;
  }
  const Alignment alignment = filling(random({2, 9, 4}), 3);
  for (int64_t dim = 0; dim < 3; ++dim) {
    expect_best_paths(alignment.with_scores(spread_far(alignment.scores, dim)));
  }
}

TEST_P(LongForcedAlign, EveryKindOfMaskGivesTheSamePath) {
  const Alignment alignment = filling(random({2, 300, 6}), 40);
  const auto masked = [&](double mask) {
    const at::Tensor scores = alignment.scores.clone();
    scores.slice(1, 0, 300, 3).slice(2, 1) = mask;
    return alignment.with_scores(scores);
  };
  expect_best_paths(masked(-kInf));
  for (const double mask : {-1e9, double{std::numeric_limits<float>::lowest()}}) {
    EXPECT_TRUE(path_of(masked(mask)).equal(path_of(masked(-kInf))));
  }
}

TEST_P(LongForcedAlign, SumsOfTheLowestScoreDoNotOverflow) {
  const double lowest = dtype() == at::kFloat ? std::numeric_limits<float>::lowest()
                                              : std::numeric_limits<double>::lowest();
  EXPECT_TRUE(are(path_of(single(full({4, 3}, lowest), {1, 2})), {1, 2, 0, 0}));
}

TEST_P(LongForcedAlign, ALargeTotalHidesNoDifference) {
  const Alignment alignment = filling(random({1, 400, 8}, 0.01), 90);
  const at::Tensor scores = alignment.scores.clone();
  scores[0][0] = -1e5;
  expect_best_paths(alignment.with_scores(scores));
}

TEST_P(LongForcedAlign, ManyTilesAndPeriods) {
  expect_best_paths(filling(random({1, 1900, 30}), 1000));
}

INSTANTIATE_OP_TESTS(ForcedAlign);
INSTANTIATE_OP_TESTS(LongForcedAlign, {at::kCPU, at::kCUDA}, {at::kFloat, at::kDouble});

}  // namespace
}  // namespace aten_ops::test
