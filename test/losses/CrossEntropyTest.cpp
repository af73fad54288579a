#include <ATen/OpMathType.h>
#include <ATen/ops/full_like.h>
#include <ATen/ops/ones_like.h>
#include <ATen/ops/tensor.h>
#include <ATen/ops/zeros_like.h>

#include "aten_ops/losses.h"
#include "native/losses/CrossEntropy.h"
#include "test/losses/LogitsChecks.h"
#include "test/support/Derivatives.h"
#include "test/support/Inputs.h"
#include "test/support/OpTest.h"

namespace aten_ops::test {
namespace {

using reference::LossOptions;

class CrossEntropy : public OpTest {
 protected:
  static at::ScalarType wide() { return at::toOpMathType(dtype()); }

  static at::Tensor probabilities(at::IntArrayRef shape) {
    return random(shape, 2).softmax(shape.size() > 1 ? 1 : 0);
  }

  // With a gradient of 1 for a reduced loss.
  void check(const at::Tensor& x, const at::Tensor& target, const LossOptions& options) {
    SCOPED_TRACE(c10::str(describe(x), ", ", target.scalar_type(), ", ", options.reduction,
                          ", smoothing ", options.smoothing, ", cap ",
                          options.softcap.value_or(0)));
    const bool is_reduced = std::string_view(options.reduction) != "none";
    const at::Tensor grad =
        is_reduced ? full({}, 1) : random(x.select(native::class_dim(x), 0).sizes());
    const Check run = cross_entropy_check(x, target, options, grad.to(wide()));
    under_each_row_plan([&] { EXPECT_TRUE(run()); });
  }

  static void expect_near(const at::Tensor& actual, at::ArrayRef<double> values) {
    const at::Tensor exact = at::tensor(values, at::kDouble);
    EXPECT_TRUE(matches(actual.detach().flatten(), {exact, 2e-5 * exact.abs()}));
  }
};

TEST_P(CrossEntropy, MatchesAWorkedExample) {
  const at::Tensor x = leaf(vector({1, 1, 1, 1, 0, 0, -kInf, -kInf}).view({2, 4}));
  const double log2 = std::log(2);
  expect_near(cross_entropy(x, indices({3, 0}), {}, -100, "none"), {2 * log2, log2});
  const at::Tensor loss = cross_entropy(x, indices({3, 0}), vector({1, 5, 5, 3}));
  expect_near(loss, {(3 * 2 + 1) * log2 / 4});
  expect_near(gradient(loss, x, at::ones_like(loss)) * 16, {3, 3, 3, -9, -2, 2, 0, 0});
  expect_near(cross_entropy(x[0], indices({3}), {}, -100, "sum", 0.5, 0.25),
              {2 * log2 + 0.25 * std::pow(1 + 2 * log2, 2)});
  expect_near(cross_entropy(vector({kInf, -kInf}), indices({0}), {}, -100, "sum", 0, 0, 3),
              {std::log1p(std::exp(-6))});
}

TEST_P(CrossEntropy, IsRightForEachNumberOfClassesAndEachLayout) {
  for (const int64_t classes : {1, 2, 10, 33, 128, 1000, 4099, 40001}) {
    const int64_t rows = 3 + 2000 / classes;
    const at::Tensor target = random_targets(rows, classes);
    target[1] = -100;
    for (const at::Tensor& x : layouts_of(random({rows, classes}, 3))) {
      check(x, target, {.reduction = "none"});
    }
    const at::Tensor x = random({rows, classes}, 10);
    check(x, target, {.smoothing = 0.1, .z_loss = 1e-3});
    check(x, target, {.reduction = "none", .smoothing = 0.1, .softcap = 30});
    check(x, probabilities(x.sizes()), {.weight = random({classes}).abs(), .reduction = "none"});
  }
  expect_all_row_strategies_ran();
}

TEST_P(CrossEntropy, IsRightForEachOption) {
  const at::Tensor x = random({7, 20, 3}, 4);
  const at::Tensor classes = random_targets(21, 20).view({7, 3});
  const at::Tensor weight = layouts_of(random({20}).abs()).back();
  const at::Tensor soft = probabilities(x.sizes());
  for (const at::Tensor& target : {classes, classes.to(at::kInt), soft, soft.to(wide())}) {
    for (const auto& [w, reduction, smoothing, z_loss, softcap] :
         {std::tuple(weight, "mean", 0.0, 0.0, 0.0),
          {weight.to(wide()), "mean", 0.3, 0.1, 5.0},
          {{}, "sum", 1.0, 0.0, 0.0},
          {{}, "none", 0.0, 0.1, 1000.0}}) {
      check(x, target,
            {w, target.is_floating_point() ? -100 : 19, reduction, smoothing, z_loss,
             softcap > 0 ? std::optional(softcap) : std::nullopt});
    }
  }
}

TEST_P(CrossEntropy, TakesOneRowAndImagesInAnyLayout) {
  check(random({9}), indices({4})[0], {.reduction = "none"});
  check(random({9}), probabilities({9}), {.smoothing = 0.2});
  const at::Tensor target = random_targets(70, 21).view({2, 5, 7});
  for (const at::Tensor& x : layouts_of(random({2, 21, 5, 7}))) {
    check(x, layouts_of(target).back(), {});
    check(x, layouts_of(probabilities(x.sizes()))[2], {});
  }
}

TEST_P(CrossEntropy, GradientKeepsClassesAdjacent) {
  const at::Tensor x = leaf(random({2, 5, 7, 21}).movedim(-1, 1));
  const at::Tensor target = random_targets(70, 21).view({2, 5, 7});
  check(x, target, {});
  check(x, probabilities(x.sizes()), {});
  const at::Tensor loss = cross_entropy(x, target);
  EXPECT_EQ(gradient(loss, x, at::ones_like(loss)).strides(), x.strides());
}

TEST_P(CrossEntropy, TakesOffsetsBeyond32Bits) {
  if (can_spread_far()) {
    for (const int64_t dim : {0, 1}) {
      check(spread_far(random({3, 5}), dim), indices({0, 4, 4}), {});
    }
  }
}

TEST_P(CrossEntropy, MeanOfManyRowsDoesNotOverflow) {
  check(full({70000, 4}, 0), indices({1}).expand(70000), {});
}

TEST_P(CrossEntropy, ConfidentRowKeepsItsLossAndGradient) {
  const double small = std::exp(-20) / (1 + std::exp(-20));
  for (const at::Tensor& target : {indices({0})[0], vector({1, 0})}) {
    const at::Tensor x = leaf(vector({20, 0}));
    const at::Tensor loss = cross_entropy(x, target);
    expect_near(loss, {std::log1p(std::exp(-20))});
    expect_near(gradient(loss, x, at::full_like(loss, 1 << 20)), {-small * 0x1p20, small * 0x1p20});
  }
  for (const double lead : {20, 60, 400}) {
    const at::Tensor x = random({3, 20000}) - lead / 2;
    x.select(1, 777) += lead;
    check(x, indices({777, 777, 0}), {.reduction = "none"});
    check(x, indices({777, 777, 0}), {.reduction = "none", .softcap = 35});
  }
}

TEST_P(CrossEntropy, ImpossibleClassCostsNothingWithoutAShare) {
  const at::Tensor x = leaf(vector({0, 0, -kInf}));
  for (const at::Tensor& weight : {at::Tensor(), vector({1, 1, 0})}) {
    const at::Tensor target = vector({0.5, 0.5, weight.defined() ? 0.5 : 0});
    const at::Tensor loss = cross_entropy(x, target, weight);
    expect_near(loss, {std::log(2)});
    EXPECT_TRUE(holds(gradient(loss, x, at::ones_like(loss)), {0, 0, 0}));
  }
  EXPECT_TRUE(holds(cross_entropy(x.detach(), indices({2})), {kInf}));
}

TEST_P(CrossEntropy, EachKindOfMaskGivesTheSameLoss) {
  const double lowest = dtype() == at::kHalf     ? -65504
                        : dtype() == at::kDouble ? -1.7e308
                                                 : -3.38e38;
  const at::Tensor x = random({3, 40000});
  const at::Tensor target = indices({0, 5, 9});
  const auto masked = [&](double mask, std::optional<double> softcap) {
    x.slice(1, 10).fill_(mask);
    return cross_entropy(x, target, {}, -100, "none", 0, 0.1, softcap);
  };
  for (const auto softcap : {std::optional<double>(), std::optional(30.0)}) {
    EXPECT_TRUE(masked(lowest, softcap).equal(masked(-kInf, softcap)));
    EXPECT_TRUE(masked(std::max(lowest, -1e9), softcap).equal(masked(-kInf, softcap)));
  }
  x.slice(1, 10).fill_(lowest);
  check(x, target, {.reduction = "none", .smoothing = 0.1});
}

TEST_P(CrossEntropy, SpecialLogitsStayInTheirRows) {
  for (const int64_t classes : {5, 3000}) {
    const at::Tensor x = with_special_scores(random({7, classes}));
    x[5] = -kInf;
    for (const auto softcap : {std::optional<double>(), std::optional(2.0)}) {
      check(x, indices({0}).expand(7), {.reduction = "none", .softcap = softcap});
      check(x, probabilities(x.sizes()), {.reduction = "none", .softcap = softcap});
    }
  }
}

TEST_P(CrossEntropy, RowThatIsIgnoredOrHasNoGradientGetsZerosWhateverItHolds) {
  for (const int64_t classes : {3, 1000, 50000}) {
    const at::Tensor x = random({4, classes});
    x.slice(0, 1, 3).fill_(kNaN);
    check(x, indices({0, -100, -100, 2}), {.smoothing = 0.1});
    check(x, indices({0, 1, 1, 2}), {.ignore_index = 1, .softcap = 9});
    for (const at::Tensor& target : {indices({0, 1, 1, 2}), probabilities(x.sizes())}) {
      const Check run =
          cross_entropy_check(x, target, {.reduction = "none"}, vector({1, 0, 0, 2}).to(wide()));
      under_each_row_plan([&] { EXPECT_TRUE(run()); });
    }
  }
}

TEST_P(CrossEntropy, WithoutRowsThatCountTheMeanIsNaNAndTheGradientZero) {
  for (const int64_t rows : {0, 2}) {
    const at::Tensor x = leaf(random({rows, 3}));
    const at::Tensor target = indices({-100}).expand(rows);
    const at::Tensor mean = cross_entropy(x, target);
    EXPECT_TRUE(holds(mean.detach(), {kNaN}));
    EXPECT_TRUE(gradient(mean, x, at::ones_like(mean)).equal(at::zeros_like(x)));
    EXPECT_TRUE(holds(cross_entropy(x.detach(), target, {}, -100, "sum"), {0}));
    EXPECT_EQ(cross_entropy(x, target, {}, -100, "none").sizes(), target.sizes());
  }
}

TEST_P(CrossEntropy, TargetOutOfRangeIsReported) {
  for (const int64_t bad : {-1, 3}) {
    expect_bad_index([&] { cross_entropy(random({2, 3}), indices({-100, bad})).cpu(); },
                     "cross_entropy: target is out of range",
                     {"aten_ops::cross_entropy", "[0, 3)", c10::str("got ", bad, " for row 1")});
    if (is_cuda()) {
      break;  // each takes a process
    }
  }
}

TEST_P(CrossEntropy, BadArgumentsAreNamed) {
  const at::Tensor x = random({2, 3});
  const at::Tensor y = indices({0, 1});
  const at::ScalarType other = dtype() == at::kDouble ? at::kFloat : at::kDouble;
  EXPECT_TRUE(throws([&] { cross_entropy(y, y); }, {"aten_ops::cross_entropy", "self", "Long"}));
  EXPECT_TRUE(throws([&] { cross_entropy(x[0][0], y[0]); }, {"at least 1 dimension"}));
  EXPECT_TRUE(throws([&] { cross_entropy(x.slice(1, 3), y); }, {"at least one class"}));
  EXPECT_TRUE(throws([&] { cross_entropy(x, y.unsqueeze(1)); }, {"target", "[2]", "[2, 1]"}));
  EXPECT_TRUE(throws([&] { cross_entropy(x, y.to(at::kShort)); }, {"target", "Short"}));
  EXPECT_TRUE(throws([&] { cross_entropy(x, y.to(dtype())); }, {"probabilities", "[2, 3]"}));
  EXPECT_TRUE(throws([&] { cross_entropy(x, x.to(other)); }, {"target", "dtype"}));
  EXPECT_TRUE(throws([&] { cross_entropy(x, x, {}, 0); }, {"ignore_index", "probabilities"}));
  EXPECT_TRUE(throws([&] { cross_entropy(x, y.to(at::kMeta)); }, {"target", "device"}));
  EXPECT_TRUE(throws([&] { cross_entropy(x, y, x); }, {"weight", "[3]"}));
  EXPECT_TRUE(throws([&] { cross_entropy(x, y, x[0].to(other)); }, {"weight", "dtype"}));
  EXPECT_TRUE(throws([&] { cross_entropy(x, y, {}, -100, "max"); }, {"reduction", "max"}));
  for (const double bad : {-0.5, kInf, kNaN}) {
    EXPECT_TRUE(throws([&] { cross_entropy(x, y, {}, -100, "sum", bad); }, {"label_smoothing"}));
    EXPECT_TRUE(throws([&] { cross_entropy(x, y, {}, -100, "sum", 0, bad); }, {"z_loss"}));
    EXPECT_TRUE(throws([&] { cross_entropy(x, y, {}, -100, "sum", 0, 0, bad); }, {"softcap"}));
  }
  const at::Tensor record = full({2, 2}, 0).to(wide());
  const auto backward = [&](const at::Tensor& grad, std::optional<double> softcap) {
    native::cross_entropy_backward(grad, {}, record, x, y, {}, -100, 0, 0, softcap);
  };
  EXPECT_TRUE(throws([&] { backward(record, {}); }, {"grad", "[2]"}));
  EXPECT_TRUE(throws([&] { backward(record[0], 1); }, {"record", "[4, 2]"}));
}

TEST_P(CrossEntropy, GradientOfProbabilitiesKeepsItsDigitsUnderALargeSoftcap) {
  const at::Tensor x = random({200, 2}, 20) + 900;
  const at::Tensor grad = random({}).to(at::toOpMathType(dtype()));
  EXPECT_TRUE(
      cross_entropy_check(x, full({200, 2}, 0.5), {.reduction = "sum", .softcap = 1000}, grad)());
}

INSTANTIATE_OP_TESTS(CrossEntropy);

using CrossEntropyHigherOrders = OpTest;

TEST_P(CrossEntropyHigherOrders, AgreeWithFiniteDifferences) {
  expect_right_higher_orders(
      [](const at::Tensor& x) {
        return cross_entropy(x.slice(0, 1), indices({0, -100, 4}), x[0].exp(), -100, "mean", 0.2,
                             0.1, 2);
      },
      random({4, 5}));
  expect_right_higher_orders(
      [](const at::Tensor& x) { return cross_entropy(x[0], x[1].exp(), {}, -100, "none", 0.1); },
      random({2, 3, 4, 2}));
}

INSTANTIATE_OP_TESTS(CrossEntropyHigherOrders, {at::kCPU, at::kCUDA}, {at::kDouble});

}  // namespace
}  // namespace aten_ops::test
