#include <ATen/ops/cat.h>
#include <ATen/ops/randn_like.h>

#include "test/chain/Fixture.h"
#include "test/support/Derivatives.h"

namespace aten_ops::test {
namespace {

class ChainGradient : public ChainTest {
 protected:
  static at::Tensor flat(const std::array<at::Tensor, 4>& scores) {
    return at::cat(
        {scores[0].flatten(), scores[1].flatten(), scores[2].flatten(), scores[3].flatten()});
  }

  // `op` as a function of the sum of the chain's scores and a flat offset.
  static Function around(const Operator& op, const Chain& chain) {
    return [=](const at::Tensor& offset) {
      std::array<at::Tensor, 4> scores = chain.scores();
      int64_t first = 0;
      for (at::Tensor& each : scores) {
        each = each + offset.narrow(0, first, each.numel()).view_as(each);
        first += each.numel();
      }
      return op(chain.with_scores(scores));
    };
  }

  static std::vector<Chain> cases() {
    Chain per_step = random_chain(3, 4, 2);
    per_step.transitions = random({3, 3, 2, 2});
    per_step.start = random({3, 2});
    // The last takes the direct sums, as one path falls far behind and then catches up.
    Chain late = left_to_right(random_chain(1, 4, 5));
    late.emissions[0][1].narrow(0, 0, 2) -= 800;
    late.emissions[0][2].narrow(0, 2, 3) -= 800;
    return {random_chain(3, 9, 5), per_step, late};
  }
};

using ChainHigherOrders = ChainGradient;

TEST_P(ChainHigherOrders, AgreeWithFiniteDifferences) {
  for (const Chain& chain : cases()) {
    const at::Tensor origin = full(flat(chain.scores()).sizes(), 0);
    // The sine makes the incoming gradient depend on the scores too.
    const Operator of_sums = [](const Chain& x) { return log_partition(x).sin(); };
    const Operator of_best = [](const Chain& x) { return best_scores(x).sin(); };
    under_each_plan(chain, [&] {
      for (const Operator& op : {of_sums, of_best, Operator(marginals)}) {
        expect_right_higher_orders(around(op, chain), origin);
      }
    });
  }
}

TEST_P(ChainHigherOrders, EndWithAClearError) {
  const Chain chain = random_chain(2, 3, 2);
  const at::Tensor x = leaf(chain.emissions);
  const auto derivative = [&](const at::Tensor& y) {
    return gradient(y, x, at::randn_like(y), true);
  };
  const at::Tensor third =
      derivative(derivative(derivative(log_partition({x, chain.transitions}))));
  EXPECT_TRUE(throws([&] { derivative(third); }, {"at most a third derivative"}));
}

// The marginals' gradient is a covariance. It is the difference of two expectations, which grow
// with the length.
TEST_P(ChainGradient, OfMarginalsKeepsItsDigitsOnLongSequences) {
  const Chain chain = random_chain(2, 5000, 4, 2);
  const at::Tensor grad = random(chain.emissions.sizes()) + 3;
  const auto solve = [&](const at::Tensor& emissions) {
    std::array<at::Tensor, 4> scores = chain.scores();
    for (at::Tensor& each : scores) {
      each = each.to(at::kDouble);
    }
    scores[0] = emissions;
    const auto all = reference::recurse_chain(chain.with_scores(scores), full({2}, 1)).gradients;
    return flat({all[0].values, all[1].values, all[2].values, all[3].values});
  };
  // The second derivatives are symmetric, so this is the change of the gradients along `grad`.
  const at::Tensor emissions = chain.emissions.to(at::kDouble);
  const at::Tensor step = grad.to(at::kDouble) * 1e-5;
  const at::Tensor expected = (solve(emissions + step) - solve(emissions - step)) / 2e-5;
  under_each_plan(chain, [&] {
    EXPECT_TRUE(matches(flat(differentiate(marginals, chain, grad).second),
                        {expected, 1e-5 * (expected.abs() + 1)}));
  });
}

TEST_P(ChainGradient, OfMarginalsIsZeroForPaddingAndImpossibleSequences) {
  Chain chain = random_chain(2, 4, 3);
  chain.lengths = indices({4, 2});
  chain.emissions[0][1] = -kInf;
  chain.emissions[1][3] = kNaN;
  const at::Tensor grad = random({2, 4, 3});
  grad[1][2] = kNaN;
  under_each_plan(chain, [&] {
    const auto gradients = differentiate(marginals, chain, grad).second;
    EXPECT_TRUE(flat(gradients).isfinite().all().item<bool>());
    EXPECT_EQ(gradients[0].count_nonzero().item<int64_t>(), gradients[0][1].slice(0, 0, 2).numel());
  });
}

TEST_P(ChainGradient, IsLinearInTheIncomingOneAtAnyScale) {
  const Chain chain = left_to_right(random_chain(3, 20, 6, 30));
  const at::Tensor grad = random_grad(chain);
  for (const double scale : {0x1p-60, 0x1p100}) {
    const auto expected = reference::recurse_chain(chain, grad * scale).gradients[1];
    under_each_plan(chain, [&] {
      EXPECT_TRUE(matches(differentiate(log_partition, chain, grad * scale).second[1], expected));
    });
  }
}

TEST_P(ChainGradient, AddsUpCountsThatAreEachDenormal) {
  Chain chain = random_chain(1024, 2, 2, 0);
  chain.transitions[0][1].fill_(-88);
  const at::Tensor grad = random_grad(chain).abs();
  const auto expected = reference::recurse_chain(chain, grad).gradients[1];
  under_each_plan(chain, [&] {
    EXPECT_TRUE(matches(differentiate(log_partition, chain, grad).second[1], expected));
  });
}

TEST_P(ChainGradient, OfOneArgumentAloneIsTheSame) {
  const Chain chain = random_chain(3, 6, 4);
  for (const Operator& op : std::vector<Operator>{log_partition, marginals, best_scores}) {
    const at::Tensor grad = at::randn_like(op(chain));
    const auto all = differentiate(op, chain, grad).second;
    for (size_t i = 0; i < all.size(); ++i) {
      std::array<at::Tensor, 4> scores = chain.scores();
      scores[i] = leaf(scores[i]);
      EXPECT_TRUE(gradient(op(chain.with_scores(scores)), scores[i], grad).equal(all[i])) << i;
    }
  }
}

INSTANTIATE_OP_TESTS(ChainHigherOrders, {at::kCPU, at::kCUDA}, {at::kDouble});
INSTANTIATE_OP_TESTS(ChainGradient, {at::kCPU, at::kCUDA}, {at::kFloat, at::kBFloat16});

}  // namespace
}  // namespace aten_ops::test
