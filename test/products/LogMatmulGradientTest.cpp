#include <ATen/ops/_make_dual.h>
#include <ATen/ops/tensor.h>
#include <torch/csrc/autograd/autograd.h>

#include "aten_ops/products.h"
#include "native/products/LogMatmul.h"
#include "native/products/LogMatmulMarginal.h"
#include "test/products/Fixture.h"
#include "test/support/Inputs.h"

namespace aten_ops::test {
namespace {

class LogMatmulGradient : public ProductTest {
 protected:
  void check(const at::Tensor& a, const at::Tensor& b) {
    check_log_gradients(random_gradient(a, b), a, b);
  }

  // Scores of which about half the outputs are certified, within the magnitude of the bound.
  static at::Tensor sharp(at::IntArrayRef shape) {
    return random(shape).gt(1.3).to(dtype()) * 90 - 45 + random(shape, 2);
  }

  static bool is_wide() { return c10::elementSize(dtype()) > 2; }
};

TEST_P(LogMatmulGradient, IsRightAroundTheSizesOfEachKernel) {
  for (const auto [count, m, k, n] : kSizes) {
    check(sharp({count, m, k}), sharp({count, k, n}));
  }
  expect_all_product_strategies_ran();
}

TEST_P(LogMatmulGradient, IsRightInEachLayout) {
  for (const auto [count, m, k, n] : {Size{2, 9, 35, 18}, {1, 52, 52, 56}}) {
    const at::Tensor a = sharp({count, m, k});
    const at::Tensor b = sharp({count, k, n});
    const std::vector<at::Tensor> grads = layouts_of(random_gradient(a, b));
    const auto expected = reference::log_matmul_backward(grads[0], a, b);
    size_t turn = 0;
    for_each_layout(a, b, [&](const at::Tensor& x, const at::Tensor& y) {
      check_gradients(log_matmul, grads[turn++ % grads.size()], x, y, expected);
    });
    check_log_gradients(full({}, 1).expand(grads[0].sizes()), a, b);
  }
}

// The far gradient cuts backward into pieces, each of which alone would take another strategy.
TEST_P(LogMatmulGradient, TakesOffsetsBeyond32Bits) {
  if (!can_spread_far()) {
    return;
  }
  const at::Tensor a = random({2, 170, 170});
  const at::Tensor b = random({2, 170, 170});
  const at::Tensor grad = random_gradient(a, b);
  const Pair near = gradients(log_matmul, grad, a, b);
  EXPECT_TRUE(
      gradients(log_matmul, spread_far(grad, 0), a, b).first.allclose(near.first, 1e-2, 1e-4));
  for (const int64_t dim : {0, 1, 2}) {
    check(spread_far(sharp({3, 4, 5}), dim), sharp({3, 5, 2}));
    check(sharp({3, 2, 4}), spread_far(sharp({3, 4, 5}), dim));
  }
}

TEST_P(LogMatmulGradient, SumsOverSharedOperands) {
  for (const auto& [a, b] : broadcasting_shapes()) {
    check(sharp(a), sharp(b));
  }
  check(random({3, 70}).expand({4, 3, 70}), random({4, 70, 2}));
}

TEST_P(LogMatmulGradient, ComputesOnlyTheOneThatIsWanted) {
  const at::Tensor a = sharp({55, 56});
  const at::Tensor b = sharp({56, 60});
  const at::Tensor grad = random_gradient(a, b);
  const auto expected = reference::log_matmul_backward(grad, a, b);
  under_each_product_plan([&] {
    for (const int side : {0, 1}) {
      const std::array operands{a.detach().requires_grad_(side == 0),
                                b.detach().requires_grad_(side == 1)};
      log_matmul(operands[0], operands[1]).backward(grad);
      EXPECT_TRUE(matches(operands[side].grad(), expected[side]));
    }
  });
}

TEST_P(LogMatmulGradient, IsRightWhereOtherLibrariesAreNot) {
  for (const HardCase& hard : hard_cases()) {
    if (!can_hold(hard)) {
      continue;
    }
    const at::Tensor weights = at::tensor(hard.weights, at::kDouble);
    const Expected expected{weights, 1e-4 * weights};
    check_gradients(log_matmul, full({}, 1), vector(hard.a), vector(hard.b), {expected, expected});
    for (const Size& size : kPlantedSizes) {
      const Planted planted = plant(hard, size);
      const at::Tensor grad = full({size.m, size.n}, 0);
      grad[planted.row][planted.column] = 1;
      const at::Tensor of_a = full({size.m, size.k}, 0).cpu().to(at::kDouble);
      const at::Tensor of_b = full({size.k, size.n}, 0).cpu().to(at::kDouble);
      of_a[planted.row].narrow(0, -weights.size(0), weights.size(0)) = weights;
      of_b.select(1, planted.column).narrow(0, -weights.size(0), weights.size(0)) = weights;
      check_gradients(log_matmul, grad, planted.a, planted.b,
                      {Expected{of_a, 1e-4 * of_a}, {of_b, 1e-4 * of_b}});
    }
  }
}

// Each column's first factor underflows, but 4096 such terms add up: to 1.4e-5 for a score of -68.
// For -65, a certificate that counted only the terms of the forward sum would pass.
TEST_P(LogMatmulGradient, CertificateCountsTheTermsOfBackward) {
  for (const auto& [rows, score] : {std::pair(1, -68.0), {12, -68}, {12, -65}}) {
    const at::Tensor a = full({rows, 12}, -kInf);
    const at::Tensor b = full({12, 4096}, -kInf);
    a.narrow(1, 0, 2) = vector({0, score});
    b.narrow(0, 0, 2) = vector({-87.5, 0}).view({2, 1});
    const at::Tensor grad = full({rows, 4096}, 1);
    const auto expected = reference::log_matmul_backward(grad, a, b);
    EXPECT_NEAR(expected[0].values[0][0].item<double>(), 1.4e-5 * std::exp(-68 - score), 1e-7);
    check_gradients(log_matmul, grad, a, b, expected);
    check_log_gradients(grad.mT(), b.mT(), a.mT());
    // The columns as a batch, which shares a.
    check_log_gradients(grad.mT().unsqueeze(-1), a, b.mT().unsqueeze(-1));
  }
}

TEST_P(LogMatmulGradient, TakesIncomingGradientsOfAnyScale) {
  if (dtype() == at::kHalf) {
    for (const double scale : {1e-4, 1e3}) {
      check_log_gradients(random({20, 20}, scale), sharp({20, 20}), sharp({20, 20}));
    }
    return;
  }
  // Sums near e^-60 are just certified.
  const at::Tensor a = random({3, 20, 20}) - 60;
  const at::Tensor b = random({3, 20, 20}) - 60;
  a.select(2, 0) = 0;
  b.select(1, 1) = 0;
  for (const double scale : {1e-30, 1e-20, 1e20, 1e30}) {
    check_log_gradients(random_gradient(a, b) * scale, a, b);
    check_log_gradients(random_gradient(a, b) * scale, sharp(a.sizes()), sharp(b.sizes()));
  }
  check_log_gradients(full({3, 20, 20}, 0), a, b);

  // Each matrix of a batch has its own scale.
  const at::Tensor grad = random_gradient(a, b) * vector({1e20, 1e-20, 1}).view({3, 1, 1});
  const Expected faint = reference::log_matmul_backward(grad[1], a[1], b[1])[0];
  under_each_product_plan(
      [&] { EXPECT_TRUE(matches(gradients(log_matmul, grad, a, b).first[1], faint)); });
}

TEST_P(LogMatmulGradient, ImpossibleOutputPassesZeroWhateverComesIn) {
  for (const Size& size : kPlantedSizes) {
    const at::Tensor a = random({size.m, size.k}).triu();
    const at::Tensor b = random({size.k, size.n}).triu();
    a.masked_fill_(a == 0, -kInf);
    b.masked_fill_(b == 0, -kInf);
    const at::Tensor is_impossible = log_matmul(a, b).isneginf();
    ASSERT_TRUE(is_impossible.any().item<bool>());
    for (const double incoming : {1.0, kInf, kNaN}) {
      check_log_gradients(random_gradient(a, b).masked_fill(is_impossible, incoming), a, b);
    }
  }
}

TEST_P(LogMatmulGradient, NaNReachesOnlyItsRowAndColumn) {
  for (const Size& size : kPlantedSizes) {
    for (const double special : {kNaN, kInf}) {
      const at::Tensor a = random({2, size.m, size.k});
      a[1][2][1] = special;
      check(a, random({2, size.k, size.n}));
      check(random({2, size.n, size.k}), a.mT());
    }
    const at::Tensor grad = random({size.m, size.n});
    grad[1][2] = kNaN;
    check_log_gradients(grad, sharp({size.m, size.k}), sharp({size.k, size.n}));
  }
}

TEST_P(LogMatmulGradient, KeepsItsBoundOnLongSums) {
  constexpr int64_t kRows = 1 << 17;
  for (const double shift : {0, 100}) {
    const at::Tensor a = random({1, 8}).index_fill(1, indices({0}), shift);
    const at::Tensor b = random({8, 8}).index_fill(0, indices({1}), shift);
    const Expected one = reference::log_matmul_backward(full({1, 8}, 0x1p-10), a, b)[1];
    under_each_product_plan([&] {
      EXPECT_TRUE(
          matches(gradients(log_matmul, full({kRows, 8}, 0x1p-10), a.expand({kRows, 8}), b).second,
                  {one.values * kRows, one.bounds * kRows}));
    });
  }
}

TEST_P(LogMatmulGradient, EmptyProductsGiveZeros) {
  EXPECT_TRUE(
      holds(gradients(log_matmul, random({0, 1}), random({0, 2}), random({2, 1})).second, {0, 0}));
  EXPECT_TRUE(holds(
      gradients(log_matmul, random({0, 1, 1}), random({1, 2}), random({0, 2, 1})).first, {0, 0}));
  EXPECT_EQ(gradients(log_matmul, random({2, 3}), random({2, 0}), random({0, 3})).first.sizes(),
            at::IntArrayRef({2, 0}));
}

TEST_P(LogMatmulGradient, HasForwardModeAndSecondDerivativesFromCpp) {
  const auto near = [](const at::Tensor& actual, at::ArrayRef<double> values) {
    return matches(actual, {at::tensor(values, at::kDouble), at::tensor({1e-5}, at::kDouble)});
  };
  const at::Tensor a = vector({0, -104}).requires_grad_();
  const at::Tensor b = vector({-104, 0});
  const at::Tensor first = torch::autograd::grad({log_matmul(a, b)}, {a}, {}, true, true)[0];
  EXPECT_TRUE(near(torch::autograd::grad({first[0]}, {a})[0], {0.25, -0.25}));

  const auto level = torch::autograd::forward_ad::enter_dual_level();
  const auto index = static_cast<int64_t>(level);
  const at::Tensor out = log_matmul(at::_make_dual(a.detach(), vector({3, 1}), index), b);
  EXPECT_TRUE(near(out._fw_grad(level).view(1), {2}));
  torch::autograd::forward_ad::exit_dual_level(level);
}

TEST_P(LogMatmulGradient, PrivateOperatorsRefuseBadArguments) {
  const at::Tensor x = random({2, 2});
  const at::Tensor wrong = random({2, 3});
  if (!is_wide()) {
    EXPECT_TRUE(throws([&] { native::log_matmul_forward(x, x); }, {"a to be Float or Double"}));
    return;
  }
  EXPECT_TRUE(throws([&] { native::log_matmul_forward(x, x[0]); }, {"at least 2 dimensions"}));
  EXPECT_TRUE(throws([&] { native::log_matmul_backward(x, x, x, x, wrong, {true, true}); },
                     {"_log_matmul_backward", "record to have shape [2, 2]"}));
  EXPECT_TRUE(throws([&] { native::log_matmul_marginal(x, x, {}, wrong, {}, 0); },
                     {"_log_matmul_marginal", "on_a to have shape [2, 2]"}));
  EXPECT_TRUE(throws([&] { native::log_matmul_marginal(x, x, {}, {}, {}, 3); }, {"kept", "got 3"}));
}

INSTANTIATE_OP_TESTS(LogMatmulGradient);

}  // namespace
}  // namespace aten_ops::test
