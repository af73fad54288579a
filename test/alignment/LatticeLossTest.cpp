#include <ATen/ops/cat.h>
#include <ATen/ops/tensor.h>

#include "test/alignment/Fixture.h"
#include "test/support/Inputs.h"

namespace aten_ops::test {
namespace {

class LatticeLoss : public AlignmentTest {
 protected:
  // Within the gradient's bound.
  static testing::AssertionResult is_about(const at::Tensor& actual, at::ArrayRef<double> values) {
    const at::Tensor expected = at::tensor(values, at::kDouble);
    return matches(actual.flatten(), {expected, expected.new_full(expected.sizes(), 1e-4)});
  }

  // A batch of each topology, with and without normalize.
  static std::vector<Alignment> of_each_kind() {
    std::vector<Alignment> all;
    for (const bool normalize : {true, false}) {
      for (const Shape& shape : {Shape{3, 12, 6}, {3, 12, 5, 6}}) {
        all.push_back(filling(random(shape), 4));
        all.back().normalize = normalize;
      }
    }
    return all;
  }

  static double lowest() {
    return dtype() == at::kHalf     ? -65504
           : dtype() == at::kDouble ? std::numeric_limits<double>::lowest()
                                    : -3.38e38;
  }
};

using LongLatticeLoss = LatticeLoss;

TEST_P(LatticeLoss, ScoresThatAreUsedAsTheyAreGetMinusThePosterior) {
  Alignment alignment = single(full({2, 2}, std::log(0.5)), {1});
  alignment.normalize = false;
  EXPECT_TRUE(is_about(solved(alignment).second, {-1. / 3, -2. / 3, -1. / 3, -2. / 3}));
}

TEST_P(LatticeLoss, AMaskedClassGetsGradientZero) {
  const auto [losses, slopes] = solved(single(vector({0, 0, -kInf}).repeat({2, 1}), {1}));
  EXPECT_TRUE(is_about(losses, {-std::log(0.75)}));
  EXPECT_TRUE(is_about(slopes, {1. / 6, -1. / 6, 0, 1. / 6, -1. / 6, 0}));
}

TEST_P(LatticeLoss, UniformFramesCountThePaths) {
  // The labels' first and last frames are 6 of T + 3 places.
  constexpr int64_t kFrames = 20000;
  const double expected = kFrames * std::log(5.0) - std::log(20003.0 * 20002 * 20001 * 20000 *
                                                             19999 * 19998 / (6 * 5 * 4 * 3 * 2));
  ASSERT_NEAR(expected, 32135.92, 0.005);
  const Alignment alignment = single(full({kFrames, 5}, 0), {1, 2, 3});
  EXPECT_NEAR(alignment.losses().item<double>(), expected, 0.002);
}

TEST_P(LatticeLoss, AConfidentCtcLossKeepsItsDigits) {
  const at::Tensor scores = vector({30, 0, 0, 30, 30, 0}).view({3, 2});
  // Of the other paths, two spell the label too.
  EXPECT_NEAR(single(scores, {1}).losses().item<double>() / std::exp(-30.0), 2, 1.01);
}

TEST_P(LatticeLoss, EveryKindOfMaskGivesTheSameResults) {
  for (const Alignment& alignment : of_each_kind()) {
    const auto masked = [&](double mask) {
      const at::Tensor scores = alignment.scores.clone();
      scores.select(1, 3).slice(-1, 1) = mask;
      scores.select(1, 7).slice(-1, 2) = mask;
      return alignment.with_scores(scores);
    };
    const reference::LatticeResults expected = reference::lattice_losses(masked(-kInf));
    ASSERT_TRUE(expected.losses.values.isfinite().all().item<bool>());
    for (const double mask : {-kInf, std::max(-1e9, lowest()), lowest()}) {
      const auto [losses, slopes] = solved(masked(mask));
      EXPECT_TRUE(matches(losses, expected.losses)) << mask;
      EXPECT_TRUE(matches(slopes, expected.gradient)) << mask;
    }
  }
}

TEST_P(LatticeLoss, ScoresFarFromZeroKeepTheBounds) {
  for (const Alignment& alignment : of_each_kind()) {
    const double far = dtype() == at::kDouble || dtype() == at::kHalf ? 1e3 : 1e9;
    const at::Tensor scores = alignment.scores.clone();
    scores[0].select(-1, alignment.targets[0][1].item<int64_t>()) = -far;
    scores[1][5] += far;
    expect_right_losses(alignment.with_scores(scores));
  }
}

TEST_P(LatticeLoss, AnImpossibleTargetHasLossInfAndGradientZero) {
  for (Alignment alignment : of_each_kind()) {
    alignment.scores[0].select(-1, alignment.targets[0][2].item<int64_t>()) = -kInf;
    alignment.frames[1] = alignment.scores.dim() == 3 ? 3 : 0;
    alignment.scores = leaf(alignment.scores);
    const at::Tensor losses = alignment.losses();
    EXPECT_TRUE(holds(losses.slice(0, 0, 2), {kInf, kInf}));
    const at::Tensor slopes = gradient(losses, alignment.scores, losses.detach());
    EXPECT_TRUE(holds(slopes.abs().flatten(1).amax(1).sign(), {0, 0, 1}));
  }
}

TEST_P(LatticeLoss, NanSpoilsItsOwnSequenceUnlessThatIsUnused) {
  for (const Alignment& clean : of_each_kind()) {
    const auto [clean_losses, clean_slopes] = solved(clean);
    for (const double special : {kNaN, kInf}) {
      Alignment alignment = clean.with_scores(clean.scores.clone());
      alignment.scores[1][0].flatten()[0] = special;
      alignment.scores.requires_grad_();
      const at::Tensor losses = alignment.losses();
      EXPECT_TRUE(losses[1].isnan().item<bool>());
      EXPECT_TRUE(losses[2].equal(clean_losses[2]));
      const at::Tensor grad = losses.new_ones({3});
      const at::Tensor slopes = gradient(losses, alignment.scores, grad);
      EXPECT_TRUE(slopes[1].isnan().any().item<bool>());
      EXPECT_TRUE(slopes[2].equal(clean_slopes[2]));
      grad[1] = 0;
      EXPECT_FALSE(gradient(losses, alignment.scores, grad)[1].any().item<bool>());
    }
  }
}

TEST_P(LatticeLoss, EmptyBatchesTargetsAndFrames) {
  for (const Shape& shape :
       {Shape{0, 4, 3}, {2, 0, 3}, {2, 4, 3}, {0, 4, 1, 3}, {2, 0, 1, 3}, {2, 4, 1, 3}}) {
    expect_right_losses(filling(random(shape), 0));
  }
  expect_right_losses(filling(random({2, 0, 3}), 2));
  expect_right_losses(filling(random({2, 0, 3, 3}), 2));
  const Alignment none = filling(random({0, 4, 3}), 2);
  for (const at::Tensor& targets : {none.targets, none.targets.flatten()}) {
    const at::Tensor logits = none.scores.transpose(0, 1);
    EXPECT_TRUE(holds(ctc_loss(logits, targets, none.frames, none.labels, 0, "sum"), {0}));
    EXPECT_TRUE(holds(ctc_loss(logits, targets, none.frames, none.labels), {kNaN}));
  }
}

TEST_P(LatticeLoss, ReductionsAndZeroInfinity) {
  Alignment alignment = filling(random({3, 9, 4}), 3);
  alignment.labels = indices({3, 0, 3});
  alignment.frames = indices({9, 8, 2});
  const at::Tensor logits = alignment.scores.transpose(0, 1);
  const auto ctc = [&](const char* reduction, bool zero_infinity) {
    return ctc_loss(logits, alignment.targets, alignment.frames, alignment.labels, 0, reduction,
                    zero_infinity);
  };
  const at::Tensor each = alignment.losses();
  EXPECT_TRUE(holds(ctc("mean", false), {kInf}));
  EXPECT_TRUE(ctc("sum", true).allclose(each[0] + each[1]));
  EXPECT_TRUE(ctc("mean", true).allclose((each[0] / 3 + each[1]) / 3));
  EXPECT_TRUE(ctc_loss(logits.select(1, 0), alignment.targets[0], alignment.frames[0],
                       alignment.labels[0], 0, "none")
                  .equal(each[0]));

  Alignment transducer = filling(random({3, 9, 4, 4}), 3);
  transducer.targets -= 1;
  transducer.blank = 3;
  EXPECT_TRUE(rnnt_loss(transducer.scores, transducer.targets, transducer.frames, transducer.labels)
                  .allclose(transducer.losses().mean()));
}

TEST_P(LatticeLoss, TheGradientOfTransposedLogitsIsTransposedToo) {
  const Alignment alignment = filling(random({3, 9, 4}), 3);
  for (const at::Tensor& given : {alignment.scores.transpose(0, 1), random({9, 3, 4})}) {
    const at::Tensor logits = leaf(given);
    const at::Tensor loss = ctc_loss(logits, alignment.targets, alignment.frames, alignment.labels);
    EXPECT_EQ(gradient(loss, logits, loss.new_ones({})).strides(), logits.strides());
  }
}

TEST_P(LatticeLoss, EachDimensionMayReachFar) {
  if (!can_spread_far()) {
    return;
  }
  for (const Alignment& alignment : of_each_kind()) {
    for (int64_t dim = 0; dim < alignment.scores.dim(); ++dim) {
      expect_right_losses(alignment.with_scores(spread_far(alignment.scores, dim)));
    }
  }
}

TEST_P(LongLatticeLoss, UtterancesKeepTheBounds) {
  expect_right_losses(filling(random({1, 1500, 32}, 3), 600));
  expect_right_losses(filling(random({1, 8000, 6}), 20));
  expect_right_losses(filling(random({1, 150, 601, 5}, 3), 600));
  // Equal frames repeat each rounding.
  for (const bool normalize : {true, false}) {
    for (const Shape& shape : {Shape{1, 30000, 3}, {1, 30000, 2, 3}}) {
      Alignment alignment = filling(vector({0, -15.5, -17}).log_softmax(0).expand(shape), 1);
      alignment.normalize = normalize;
      expect_right_losses(alignment);
    }
  }
}

TEST_P(LongLatticeLoss, MoreThan65535Sequences) {
  for (const Shape& shape : {Shape{2, 5, 3}, {2, 2, 3, 3}}) {
    const Alignment two = filling(random(shape), 2);
    const auto many = [](const at::Tensor& each) { return at::cat(std::vector(35000, each)); };
    const auto [losses, slopes] =
        solved({many(two.scores), many(two.targets), many(two.frames), many(two.labels)});
    const reference::LatticeResults expected = reference::lattice_losses(two);
    EXPECT_TRUE(matches(losses.slice(0, -2), expected.losses));
    EXPECT_TRUE(matches(slopes.slice(0, -2), expected.gradient));
  }
}

// A GPU's threads then cover more places than a row has classes.
TEST_P(LatticeLoss, ClassesMayLieFurtherApartThanFrames) {
  for (const int64_t classes : {3, 2049}) {
    const Alignment alignment = filling(random({1, classes, 9}).mT(), 1);
    under_each_row_plan([&] { expect_right_losses(alignment); });
  }
}

INSTANTIATE_OP_TESTS(LatticeLoss);
INSTANTIATE_OP_TESTS(LongLatticeLoss, {at::kCPU, at::kCUDA}, {at::kFloat, at::kDouble});

}  // namespace
}  // namespace aten_ops::test
