#include <ATen/OpMathType.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/cross_entropy_loss.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/stack.h>
#include <torch/csrc/autograd/autograd.h>

#include <regex>

#include "aten_ops/losses.h"
#include "native/core/PlanLog.h"
#include "native/losses/linear/Plan.h"
#include "test/losses/LinearChecks.h"
#include "test/support/Derivatives.h"
#include "test/support/Family.h"
#include "test/support/Inputs.h"
#include "test/support/OpTest.h"

namespace aten_ops::test {
namespace {

class LinearLosses : public OpTest {
 protected:
  // Few tokens then take the route of many.
  native::ForcedLinearPlanner keeps_{
      [] { return native::LinearForcing{.keeps_for_few_tokens = true}; }};

  static Layer random_layer(int64_t tokens, int64_t depth, int64_t classes, double spread = 3) {
    return {random({tokens, depth}),
            random({classes, depth}, spread / std::sqrt(std::max<int64_t>(depth, 1))),
            random({classes})};
  }

  static at::Tensor incoming(at::IntArrayRef shape) {
    return random(shape).to(at::toOpMathType(dtype()));
  }

  // What the error of a workspace that is too small asks for.
  static int64_t least_workspace(const Layer& layer, const at::Tensor& target) {
    try {
      loss_of({leaf(layer.input), layer.weight, layer.bias, {}, 0}, target);
    } catch (const c10::Error& error) {
      std::cmatch found;
      if (std::regex_search(error.what(), found,
                            std::regex("workspace to be at least ([0-9]+) bytes"))) {
        return std::stoll(found[1]);
      }
    }
    ADD_FAILURE() << "a workspace of 0 was not refused";
    return 0;
  }

  static at::Tensor loss_of(const Layer& layer, const at::Tensor& target,
                            const char* reduction = "mean") {
    return linear_cross_entropy(layer.input, layer.weight, target, layer.bias, {}, -100, reduction,
                                0, 0, 1, {}, layer.workspace);
  }

  static void under_each_route(const Check& check) {
    EXPECT_TRUE(check());
    if (is_cuda()) {
      for (const native::LinearForcing forcing : {native::LinearForcing{}, {true, true}}) {
        const native::ForcedLinearPlanner forced([=] { return forcing; });
        EXPECT_TRUE(check()) << "portable: " << forcing.is_portable;
      }
    }
  }

  static void check_loss(const Layer& layer, const at::Tensor& target,
                         reference::LossOptions options = {}) {
    SCOPED_TRACE(c10::str(describe(layer.input), " by ", describe(layer.weight), " in ",
                          layer.workspace.value_or(-1)));
    options.reduction = "none";
    under_each_route(linear_cross_entropy_check(layer, target, options, incoming(target.sizes())));
  }
};

TEST_P(LinearLosses, AreRightForAnySizes) {
  for (const Shape& sizes :
       {Shape{1, 1, 1}, Shape{3, 0, 5}, Shape{7, 8, 2}, Shape{17, 5, 191}, Shape{130, 72, 193},
        Shape{300, 200, 1031}, Shape{2, 8200, 40}, Shape{5, 16, 50257}}) {
    check_loss(random_layer(sizes[0], sizes[1], sizes[2]), random_targets(sizes[0], sizes[2]));
  }
}

TEST_P(LinearLosses, AreRightInAnyLayout) {
  const Layer layer = random_layer(12, 16, 300);
  const at::Tensor target = random_targets(12, 300).to(at::kInt);
  for (const at::Tensor& input : layouts_of(layer.input.view({3, 4, 16}))) {
    check_loss({input, layer.weight}, layouts_of(target.view({3, 4})).back());
  }
  for (const at::Tensor& weight : layouts_of(layer.weight)) {
    check_loss({layer.input, weight, layouts_of(layer.bias).back()}, target);
  }
  check_loss({layer.input[0].expand({12, 16}), layer.weight[0].expand({300, 16})}, target);
  check_loss({layer.input[0], layer.weight}, target[0]);
  check_loss({layer.input.view({3, 4, 16}), layer.weight}, target.view({4, 3}).t(),
             {.weight = random({300}).abs()});
}

TEST_P(LinearLosses, AreRightWithEachOptionWhateverIsKept) {
  Layer layer = random_layer(40, 24, 3000);
  const at::Tensor target = random_targets(40, 3000);
  target.slice(0, 1, 40, 5).fill_(-100);
  target.slice(0, 2, 40, 2).fill_(1500);
  const int64_t least = least_workspace(layer, target);
  for (const int64_t workspace : {least, 7 * least, 18 * least, 100 * least}) {
    layer.workspace = workspace;
    check_loss(layer, target);
    check_loss(layer, target, {.z_loss = 0.01, .softcap = 4, .temperature = 0.5});
    check_loss(layer, target, {.weight = random({3000}).abs(), .smoothing = 0.1, .softcap = 30});
    for (const unsigned used : {0b001U, 0b010U, 0b100U, 0b111U}) {
      std::vector<at::Tensor> grads(3);
      for (size_t i = 0; i < grads.size(); ++i) {
        grads[i] = (used >> i & 1U) != 0 ? incoming({40}) : at::Tensor();
      }
      under_each_route(linear_token_log_probs_check(layer, target, {.temperature = 0.7}, grads));
    }
  }
}

TEST_P(LinearLosses, AreRightWhereAChunkLiesInTheWeightsGradient) {
  Layer layer = random_layer(9, 104, 7000);
  const at::Tensor target = random_targets(9, 7000);
  // Room for a chunk of all 37 tiles, and for about ten kept ones.
  layer.workspace = least_workspace(layer, target) + 46 * 9 * 192 * layer.input.element_size();
  bool has_borrowed = false;
  const native::Forced<native::PlanListener> listener([&](const std::string& line) {
    has_borrowed = has_borrowed || line.find("borrowing") != std::string::npos;
  });
  check_loss(layer, target);
  EXPECT_EQ(has_borrowed, dtype() != at::kHalf);
}

TEST_P(LinearLosses, AreRightAtAnySpreadOfLogits) {
  for (const double spread : {1e-3, 12.0, 40.0, 3000.0}) {
    const Layer layer = random_layer(150, 32, 1500, spread);
    const at::Tensor best =
        at::linear(layer.input.to(at::kDouble), layer.weight.to(at::kDouble)).argmax(1);
    check_loss(layer, random_targets(150, 1500));
    check_loss({layer.input, layer.weight}, best);
  }
}

TEST_P(LinearLosses, ConfidentTokenKeepsTheDigitsOfItsLossAndGradient) {
  const double lead = dtype() == at::kHalf ? 8 : 60;
  const at::Tensor x = leaf(full({1, 8}, 1));
  const at::Tensor weight = full({2, 8}, 0);
  weight[0].fill_(lead / 8);
  const at::Tensor loss = loss_of({x, weight}, indices({0}));
  const double rival = 1 / (1 + std::exp(lead));
  EXPECT_NEAR(loss.item<double>(), -std::log1p(-rival), 2e-5 * rival);
  const double expected = -rival * lead / 8;
  EXPECT_NEAR(gradient(loss, x, loss.new_ones({}))[0][0].item<double>(), expected,
              -0.01 * expected);
}

TEST_P(LinearLosses, MaskedClassesGetNoGradient) {
  const double lowest = dtype() == at::kHalf ? -65504 : -3.38e38;
  for (const double mask : {-kInf, std::max(-1e9, lowest), lowest}) {
    Layer layer = random_layer(9, 16, 700);
    layer.bias.slice(0, 200, 699).fill_(mask);
    const at::Tensor target = random_targets(9, 200);
    check_loss(layer, target);
    under_each_route(
        linear_token_log_probs_check(layer, target, {}, {incoming({9}), incoming({9}), {}}));
    layer.weight = leaf(layer.weight);
    const at::Tensor loss = loss_of(layer, target);
    EXPECT_FALSE(
        gradient(loss, layer.weight, loss.new_ones({})).slice(0, 200, 699).any().item<bool>());
    target[3] = 300;
    check_loss(layer, target);
  }
}

// The logits here are exact, so the bound has no allowance for them.
TEST_P(LinearLosses, SmoothingKeepsItsDigitsWhateverTheLogitsHaveInCommon) {
  Layer layer = random_layer(6, 8, 700);
  layer.input = full({6, 8}, 0);
  layer.input.select(1, 0).fill_(1);
  layer.weight = (layer.weight * 8).round() / 8;
  const at::Tensor target = indices({0, 191, 192, 400, 698, 699});
  const auto check = [&](const at::Tensor& logits, const reference::LossOptions& options) {
    const Expected expected =
        reference::cross_entropy(logits.cpu().to(at::kDouble).expand({6, 700}), target.cpu(),
                                 options, incoming({6}).cpu().to(at::kDouble))
            .loss;
    under_each_route([&] {
      Verdicts verdicts;
      verdicts.add(
          "the loss",
          linear_cross_entropy(layer.input, layer.weight, target, layer.bias, options.weight, -100,
                               "none", options.smoothing, 0, options.temperature, options.softcap),
          at::toOpMathType(dtype()), expected);
      return verdicts.first_failure;
    });
  };
  for (const double offset : {-kInf, -8192.0, 8192.0}) {
    SCOPED_TRACE(offset);
    layer.bias.fill_(offset);
    const at::Tensor logits = layer.weight.select(1, 0).to(at::kDouble) + offset;
    const auto softcap = offset == -kInf ? std::optional(1024.0) : std::nullopt;
    check(logits, {.reduction = "none", .smoothing = 0.1, .softcap = softcap});
    check(logits, {.weight = random({700}).abs(),
                   .reduction = "none",
                   .smoothing = 1,
                   .softcap = softcap,
                   .temperature = 0.5});
  }
}

TEST_P(LinearLosses, SmoothingCountsAMaskedClassUnlessItsWeightIsZero) {
  for (const double mask : {-kInf, -6e4}) {
    const Layer layer = random_layer(4, 16, 700);
    // Of the second tile, only one target is left.
    layer.bias.slice(0, 150, 600).fill_(mask);
    layer.bias[300] = 0;
    const at::Tensor target = indices({0, 300, 699, 301});
    const at::Tensor weights = random({700}).abs();
    check_loss(layer, target, {.weight = weights, .smoothing = 0.1});
    check_loss(layer, target, {.weight = weights.where(layer.bias > mask, 0), .smoothing = 0.1});
  }
}

TEST_P(LinearLosses, TokenWithoutAGradientHarmsNoOtherWhateverItHolds) {
  const Layer layer = random_layer(6, 16, 600);
  layer.input[1].fill_(kNaN);
  layer.input[2][3] = kInf;
  const at::Tensor target = indices({5, -100, 7, 300, 599, 0});
  const at::Tensor grad = incoming({6});
  grad[2] = 0;
  for (const double smoothing : {0.0, 0.1}) {
    const at::Tensor x = leaf(layer.input);
    const at::Tensor weight = leaf(layer.weight);
    const at::Tensor losses =
        linear_cross_entropy(x, weight, target, {}, {}, -100, "none", smoothing);
    EXPECT_TRUE(holds(losses.detach().slice(0, 1, 3), {0, kNaN}));
    const auto actual = torch::autograd::grad({losses}, {x, weight}, {grad});
    const at::Tensor clean = leaf(layer.input.nan_to_num(0, 0));
    EXPECT_TRUE(same_bits(
        actual, torch::autograd::grad(
                    {linear_cross_entropy(clean, weight, target, {}, {}, -100, "none", smoothing)},
                    {clean, weight}, {grad})));
    EXPECT_FALSE(actual[0].slice(0, 1, 3).any().item<bool>());
  }
}

TEST_P(LinearLosses, LogitsAreNotRoundedToTheInputsDtype) {
  // 16 + 2^-10 and 16 are one number in both 16-bit types.
  const at::Tensor weight = full({2, 8}, 0);
  weight.select(1, 0).fill_(16);
  weight[1][1] = 0x1p-10;
  EXPECT_NEAR(loss_of({full({1, 8}, 1), weight}, indices({0})).item<double>(),
              std::log1p(std::exp(0x1p-10)), 1e-6);
}

TEST_P(LinearLosses, LongSumsOfOneSignKeepTheirBound) {
  for (const int64_t depth : {4096, 5120, 20000}) {
    const Layer layer{random({3, depth}).abs() / 8, random({4, depth}, 0.01).abs()};
    under_each_route(
        linear_token_log_probs_check(layer, indices({0, 1, 2}), {}, {incoming({3}), {}, {}}));
  }
}

TEST_P(LinearLosses, GradientsFollowAnyScaleOfTheIncomingOne) {
  const Layer layer = random_layer(20, 16, 400, 15);
  const at::Tensor target = random_targets(20, 400);
  for (const double scale :
       dtype() == at::kHalf ? std::array{1e-3, 1e3} : std::array{1e-24, 1e30}) {
    under_each_route(
        linear_cross_entropy_check(layer, target, {.reduction = "none"}, incoming({20}) * scale));
  }
}

TEST_P(LinearLosses, BackwardCanRunAgainWithOtherGradients) {
  const Layer given = random_layer(10, 16, 300);
  const Layer layer{leaf(given.input), given.weight};
  const at::Tensor target = random_targets(10, 300);
  const at::Tensor losses = loss_of(layer, target, "none");
  const at::Tensor grad = incoming({10});
  const at::Tensor before = gradient(losses, layer.input, grad);
  gradient(losses, layer.input, incoming({10}));
  EXPECT_TRUE(gradient(losses, layer.input, grad).equal(before));
}

TEST_P(LinearLosses, FrozenOperandCostsNoProduct) {
  if (!is_cuda()) {
    GTEST_SKIP() << "only cuBLAS's products are logged";
  }
  const Layer layer = random_layer(10, 16, 300);
  const auto products = [&](bool of_input, bool of_weight) {
    const at::Tensor loss = loss_of({layer.input.detach().requires_grad_(of_input),
                                     layer.weight.detach().requires_grad_(of_weight)},
                                    random_targets(10, 300));
    std::atomic<int> count = 0;
    const native::Forced<native::PlanListener> listener(
        [&](const std::string& line) { count += line.starts_with("gemm") ? 1 : 0; });
    loss.backward();
    return count.load();
  };
  EXPECT_EQ(products(true, false), products(true, true) - 1);
  EXPECT_EQ(products(false, true), products(true, true) - 1);
}

TEST_P(LinearLosses, WithoutTokensTheSumIsZeroAndTheMeanIsNaN) {
  for (const int64_t tokens : {0, 3}) {
    const Layer given = random_layer(tokens, 8, 5);
    const Layer layer{leaf(given.input), leaf(given.weight), leaf(given.bias)};
    const at::Tensor target = indices({-100}).expand(tokens);
    EXPECT_TRUE(holds(loss_of(layer, target, "sum").detach(), {0}));
    const at::Tensor mean = loss_of(layer, target);
    EXPECT_TRUE(holds(mean.detach(), {kNaN}));
    for (const at::Tensor& each :
         torch::autograd::grad({mean}, {layer.input, layer.weight, layer.bias})) {
      EXPECT_FALSE(each.any().item<bool>());
    }
  }
}

TEST_P(LinearLosses, WorkspaceIsRefusedJustBelowTheLeastThatItNames) {
  Layer layer = random_layer(10, 16, 3000);
  layer.input = leaf(layer.input);
  const at::Tensor target = random_targets(10, 3000);
  layer.workspace = least_workspace(layer, target) - 1;
  EXPECT_TRUE(throws([&] { loss_of(layer, target); }, {"linear_cross_entropy", "with gradients"}));
}

TEST_P(LinearLosses, BadArgumentsAreNamed) {
  const Layer layer = random_layer(3, 8, 5);
  const at::Tensor target = indices({0, 1, 2});
  const auto refuses = [&](const Layer& bad, const at::Tensor& index, const std::string& fragment) {
    EXPECT_TRUE(throws([&] { loss_of(bad, index); }, {"aten_ops::linear_cross_entropy", fragment}));
    EXPECT_TRUE(throws([&] { linear_token_log_probs(bad.input, bad.weight, index, bad.bias); },
                       {"aten_ops::linear_token_log_probs", fragment}));
  };
  const at::ScalarType other = dtype() == at::kFloat ? at::kDouble : at::kFloat;
  refuses({layer.input[0][0], layer.weight}, target, "input to have at least 1 dimension");
  refuses({layer.input.to(at::kInt), layer.weight}, target, "input");
  refuses({layer.input, layer.weight.t()}, target, "linear_weight");
  refuses({layer.input, layer.weight[0]}, target, "linear_weight to have 2 dimensions");
  refuses({layer.input, layer.weight.to(other)}, target, "linear_weight");
  refuses({layer.input, layer.weight.narrow(0, 0, 0)}, target, "from 1 to");
  refuses({layer.input, layer.weight, layer.input[0]}, target, "linear_bias");
  refuses(layer, target.narrow(0, 0, 2), "[2]");
  refuses(layer, target.to(dtype()), "Long or Int");
  const auto with = [&](const at::Tensor& weight, const char* reduction, double smoothing,
                        double temperature) {
    return [=] {
      linear_cross_entropy(layer.input, layer.weight, target, {}, weight, -100, reduction,
                           smoothing, 0, temperature);
    };
  };
  EXPECT_TRUE(throws(with(random({4}), "mean", 0, 1), {"weight", "[5]"}));
  EXPECT_TRUE(throws(with({}, "all", 0, 1), {"reduction"}));
  EXPECT_TRUE(throws(with({}, "mean", 2, 1), {"label_smoothing"}));
  EXPECT_TRUE(throws(with({}, "mean", 0, 0), {"temperature"}));
}

INSTANTIATE_OP_TESTS(LinearLosses);

using LinearLossesIn16Bits = LinearLosses;

// With a power of two of tokens and small logits, stock's own gradients are nearly exact.
TEST_P(LinearLossesIn16Bits, GradientsAreAsNearAsStocks) {
  for (const Shape& sizes : {Shape{64, 64, 20000}, Shape{512, 64, 2}, Shape{1000, 128, 500}}) {
    for (const double spread : {0.01, 1.0, 8.0}) {
      const Layer layer = random_layer(sizes[0], sizes[1], sizes[2], spread);
      const at::Tensor target = random_targets(sizes[0], sizes[2]);
      const auto gradients_in = [&](at::ScalarType type, bool is_ours) {
        const std::vector leaves{leaf(layer.input.to(type)), leaf(layer.weight.to(type))};
        const auto stock = [&] {
          return at::cross_entropy_loss(at::linear(leaves[0], leaves[1]).to(at::toOpMathType(type)),
                                        target);
        };
        return torch::autograd::grad({is_ours ? loss_of({leaves[0], leaves[1]}, target) : stock()},
                                     leaves);
      };
      const auto exact = gradients_in(at::kDouble, false);
      const auto stock = gradients_in(dtype(), false);
      const auto ours = gradients_in(dtype(), true);
      for (size_t i = 0; i < exact.size(); ++i) {
        EXPECT_LE((ours[i] - exact[i]).norm().item<double>(),
                  1.5 * (stock[i] - exact[i]).norm().item<double>())
            << at::IntArrayRef(sizes) << ", spread " << spread << ", gradient " << i;
      }
    }
  }
}

INSTANTIATE_OP_TESTS(LinearLossesIn16Bits, {at::kCPU, at::kCUDA}, {at::kHalf, at::kBFloat16});

using LinearLossesInFloat64 = LinearLosses;

TEST_P(LinearLossesInFloat64, HaveHigherOrdersInEachOperand) {
  const at::Tensor target = indices({2, -100, 0});
  const auto part = [](const at::Tensor& all, int64_t first, int64_t rows) {
    return all.narrow(0, first, rows);
  };
  expect_right_higher_orders(
      [&](const at::Tensor& all) {
        return linear_cross_entropy(part(all, 0, 3), part(all, 3, 4), target, all[7], all[8].exp(),
                                    -100, "mean", 0.2, 0.1, 0.7, 2.0);
      },
      random({9, 4}));
  expect_right_higher_orders(
      [&](const at::Tensor& all) {
        const auto [log_probs, entropy, logsumexp] =
            linear_token_log_probs(part(all, 0, 3), part(all, 3, 4), target, all[7]);
        return at::stack({log_probs, entropy, logsumexp});
      },
      random({8, 4}));
}

TEST_P(LinearLossesInFloat64, TargetOutOfRangeIsNamed) {
  const Layer layer = random_layer(3, 8, 5);
  expect_bad_index(
      [&] {
        try {
          loss_of(layer, indices({0, 5, 1}));
        } catch (const c10::Error&) {
          // On CUDA, cuBLAS may be the first to notice, in words of its own.
          if (!is_cuda()) {
            throw;
          }
        }
        layer.input.sum().item();
      },
      "linear_cross_entropy: target is out of range", {"linear_cross_entropy", "[0, 5)", "got 5"});
}

INSTANTIATE_OP_TESTS(LinearLossesInFloat64, {at::kCPU, at::kCUDA}, {at::kDouble});

TEST_P(HugeTensor, LinearLossOfMoreThan2To31Weights) {
  if (!has_gigabytes(40)) {
    return;
  }
  // First the kept weights are so many, and then those of the layer.
  for (const Shape& sizes : {Shape{20000, 8, 120000}, Shape{3, 2048, 1100000}}) {
    const at::Tensor x = full({sizes[0], sizes[1]}, 0);
    const at::Tensor weight = full({sizes[2], sizes[1]}, 0);
    // Each token is sure of the last class, except that the last token finds the first as likely.
    x.select(1, 0).fill_(1);
    x[-1][1] = 1;
    weight[-1][0] = 1000;
    weight[0][1] = 1000;
    const std::vector leaves{leaf(x), leaf(weight)};
    const at::Tensor loss =
        linear_cross_entropy(leaves[0], leaves[1], indices({sizes[2] - 1}).expand(sizes[0]), {}, {},
                             -100, "sum", 0, 0, 1, {}, int64_t{8} << 30);
    EXPECT_NEAR(loss.item<double>(), std::log(2), 1e-5);
    const auto actual = torch::autograd::grad({loss}, leaves);
    EXPECT_TRUE(holds(actual[0][-1].slice(0, 0, 3), {-500, 500, 0}));
    EXPECT_TRUE(holds(actual[1][0].slice(0, 0, 3), {0.5, 0.5, 0}));
    EXPECT_TRUE(holds(actual[1][-1].slice(0, 0, 3), {-0.5, -0.5, 0}));
  }
}

}  // namespace
}  // namespace aten_ops::test
