#include <ATen/ops/arange.h>
#include <ATen/ops/rand.h>
#include <ATen/ops/randint.h>
#include <ATen/ops/tensor.h>

#include <cmath>
#include <numbers>

#include "test/chain/Fixture.h"
#include "test/support/Inputs.h"

namespace aten_ops::test {
namespace {

using Chains = ChainTest;
using WideChains = ChainTest;
constexpr auto kEnumerate = reference::enumerate_chain;

TEST_P(Chains, AgreeWithAListOfAllPaths) {
  for (const Shape& size :
       {Shape{1, 1, 1}, {3, 1, 4}, {2, 6, 1}, {3, 2, 9}, {4, 9, 2}, {5, 5, 3}, {2, 4, 5}}) {
    check(random_chain(size[0], size[1], size[2]), kEnumerate);
  }
}

TEST_P(Chains, TakeEachShapeOfArguments) {
  // Equal sizes would hide a mix-up.
  const Chain batch = random_chain(2, 5, 3);
  for (const Shape& shape :
       {Shape{1, 3, 3}, {2, 3, 3}, {2, 4, 3, 3}, {1, 4, 3, 3}, {2, 1, 3, 3}, {1, 1, 3, 3}}) {
    check({batch.emissions, random(shape), random({2, 3}), random({1, 3}), batch.lengths},
          kEnumerate);
  }
  check({batch.emissions, batch.transitions}, kEnumerate);
  check({batch.emissions, batch.transitions, {}, random({2, 3}), batch.lengths.to(at::kInt).cpu()},
        kEnumerate);
  check({random({2, 1, 3}), random({2, 0, 3, 3}), batch.start}, kEnumerate);

  const at::Tensor one = batch.emissions[0];
  check({one, batch.transitions}, kEnumerate);
  check({one, random({4, 3, 3}), batch.start, batch.end, indices({3})[0]}, kEnumerate);
  check({one, random({1, 3, 3}), batch.start}, kEnumerate);
}

// Around the sizes of vectors, teams, and tables in registers and in cache.
TEST_P(WideChains, AreRightForAnyNumberOfStates) {
  for (const int64_t states : {4, 7, 8, 13, 16, 17, 32, 33, 64, 65, 75, 129, 256, 257}) {
    const Chain chain = random_chain(states < 100 ? 5 : 2, states < 100 ? 11 : 4, states);
    check(chain);
    if (states % 2 == 1) {
      check(
          left_to_right({chain.emissions * 300, chain.transitions, {}, chain.end, chain.lengths}));
    }
  }
}

TEST_P(WideChains, AreRightWithManyMatricesOrSequences) {
  Chain chain = random_chain(9, 12, 18);
  for (const Shape& shape : {Shape{9, 18, 18}, {1, 11, 18, 18}, {9, 11, 18, 18}}) {
    chain.transitions = random(shape);
    check(chain);
  }
  check(random_chain(is_cuda() ? 66000 : 300, 3, 2));
}

TEST_P(WideChains, KeepTheirDigitsOnLongSequences) {
  const int64_t steps = dtype() == at::kDouble ? 3000 : 30000;
  Chain chain = random_chain(2, steps, 3, 3);
  chain.emissions -= dtype() == at::kDouble ? 0 : 50;
  check(chain);
  check(left_to_right(random_chain(1, dtype() == at::kDouble ? 300 : 10000, 6)));
}

TEST_P(Chains, ReadAnyLayout) {
  const Chain chain = random_chain(3, 4, 5);
  const auto emissions = layouts_of(chain.emissions);
  const auto transitions = layouts_of(random({3, 3, 5, 5}));
  const auto ends = layouts_of(random({3, 5}));
  const auto lengths = layouts_of(chain.lengths);
  for (size_t i = 0; i < emissions.size(); ++i) {
    check({emissions[i], transitions[(i + 1) % 5], ends[i], ends[(i + 2) % 5], lengths[i]});
  }
  check({chain.emissions[0][0].expand({3, 4, 5}), chain.transitions.expand({3, 3, 5, 5}),
         chain.start.expand({3, 5}), chain.end[0].expand({5}), chain.lengths[0].expand({3})});
}

TEST_P(Chains, TakeOffsetsBeyond32Bits) {
  if (!can_spread_far()) {
    return;
  }
  const Chain chain = random_chain(2, 2, 2);
  for (const int64_t dim : {0, 1, 2}) {
    check({spread_far(chain.emissions, dim), chain.transitions}, kEnumerate);
  }
  check({chain.emissions, spread_far(chain.transitions, 0)}, kEnumerate);
}

TEST_P(Chains, IgnorePaddingThatHoldsNaN) {
  Chain chain = random_chain(4, 6, 3);
  chain.lengths = indices({6, 1, 3, 5});
  const at::Tensor is_padding =
      at::arange(6, chain.lengths.options()) >= chain.lengths.view({4, 1});
  for (const double filler : {kNaN, kInf, -kInf}) {
    chain.emissions.masked_fill_(is_padding.view({4, 6, 1}), filler);
    chain.transitions =
        random({4, 5, 3, 3}).masked_fill(is_padding.slice(1, 1).unsqueeze(2).unsqueeze(2), filler);
    check(chain, kEnumerate);
  }
  chain.lengths = indices({3, 1, 3, 2});
  chain.transitions = random({1, 5, 3, 3});
  chain.transitions.slice(1, 2).fill_(kNaN);
  check(chain, kEnumerate);
}

TEST_P(Chains, KeepAPathThatFallsFarBehindAndWins) {
  const at::Tensor distances = at::tensor({15.0, 0.0, 0.0}).view({3, 1}) - at::tensor({0.0, 15.0});
  const at::Tensor emissions = -distances.square() / 2 - std::log(2 * std::numbers::pi) / 2;
  const Chain chain{emissions.to(options()), vector({0.9, 0.1, 0, 1}).log().view({2, 2}),
                    vector({0, -kInf})};
  check(chain, kEnumerate);
  EXPECT_NEAR(log_partition(chain).item<double>(), -115.47,
              chain.emissions.element_size() == 2 ? 0.6 : 0.005);
}

TEST_P(Chains, LeftToRightHaveFiniteGradientsAndWholeMarginals) {
  Chain chain = left_to_right(random_chain(3, 20, 12, 40));
  chain.lengths = at::Tensor();
  check(chain);
  const double tolerance = chain.emissions.element_size() == 2 ? 0.01 : 1e-6;
  EXPECT_LT((marginals(chain).to(at::kDouble).sum(2) - 1).abs().max().item<double>(), tolerance);
}

TEST_P(WideChains, KeepTheDigitsOfStartAndEndBesideLargeEmissions) {
  for (const int64_t steps : {1, 3}) {
    Chain chain = random_chain(2, steps, 5);
    chain.emissions = full({2, steps, 5}, 0);
    const Expected expected = reference::enumerate_chain(chain, full({2}, 1)).marginals;
    chain.emissions = full({2, steps, 5}, -0x1p20);
    under_each_plan(chain, [&] { EXPECT_TRUE(matches(marginals(chain), expected)); });
  }
}

TEST_P(WideChains, TakeHugeScoresAsScores) {
  const Chain one_way{full({2, 2}, 0), vector({-2e5, -kInf, -kInf, -3e5}).view({2, 2})};
  check(one_way, kEnumerate);
  EXPECT_NEAR(log_partition(one_way).item<double>(), -2e5, 1e-9);
  // Integers add up exactly, also in float64.
  for (const double scale : {100.0, 700.0, 2e5}) {
    Chain chain = random_chain(6, 5, 3);
    for (const at::Tensor& scores : chain.scores()) {
      scores.mul_(2).round_().mul_(scale).add_(at::randint(3, scores.sizes(), options()));
    }
    if (dtype() == at::kFloat || scale < 1e3) {
      check(chain, kEnumerate);
    }
  }
}

TEST_P(WideChains, SumMaskedScoresAtTheLimitOfFloat32) {
  constexpr double kLowest = std::numeric_limits<float>::lowest();
  Chain chain = random_chain(3, 5, 3);
  chain.emissions.select(1, 2).select(1, 0).fill_(kLowest);
  chain.transitions[0][1] = kLowest;
  chain.start[2] = -1e30;
  check(chain, kEnumerate);
}

TEST_P(Chains, GiveImpossibleSequencesZerosAndNoPath) {
  Chain chain = random_chain(4, 5, 3);
  chain.lengths = indices({5, 5, 4, 5});
  chain.transitions = random({4, 3, 3});
  chain.emissions[0][2] = -kInf;
  chain.transitions[2] = -kInf;
  check(chain, kEnumerate);
  EXPECT_TRUE(holds(log_partition(chain).slice(0, 0, 4, 2).contiguous(), {-kInf, -kInf}));
  EXPECT_TRUE(holds(best_paths(chain)[0].to(at::kFloat), {-1, -1, -1, -1, -1}));
}

TEST_P(Chains, AgreeWithAllPathsWhenManyAreImpossible) {
  for (int turn = 0; turn < 12; ++turn) {
    Chain chain = random_chain(4, 5, 3, turn % 2 == 0 ? 1 : 100);
    for (const at::Tensor& scores : chain.scores()) {
      scores.masked_fill_(at::rand(scores.sizes(), options()) < 0.3, -kInf);
    }
    check(chain, kEnumerate);
  }
}

TEST_P(Chains, BreakTiesByTheLowestLastStateAndThenTheLowestPredecessor) {
  const Chain swapping{full({3, 2}, 0), vector({0, 1, 1, 0}).view({2, 2})};
  EXPECT_TRUE(best_paths(swapping).equal(indices({0, 1, 0})));
  for (const int64_t states : {3, 9, 37, 70}) {
    const Chain chain = random_chain(4, 7, states);
    for (const at::Tensor& scores : chain.scores()) {
      scores.gt_(1);
    }
    check(chain, states == 3 ? kEnumerate : reference::recurse_chain);
  }
}

TEST_P(Chains, ConfineNaNAndInfinityToTheirSequence) {
  for (const int64_t states : {3, 11}) {
    for (const double bad : {kNaN, kInf}) {
      Chain clean = random_chain(3, 6, states);
      clean.transitions = random({3, states, states});
      clean.lengths = at::Tensor();
      const Chain chain{clean.emissions.clone(), clean.transitions.clone(), clean.start, clean.end};
      chain.emissions[0][2][1] = bad;
      chain.transitions[2][2][0] = bad;
      under_each_plan(chain, [&] {
        const at::Tensor grad = full({3}, 1);
        const auto of_transitions = [&](const Chain& x) {
          return differentiate(log_partition, x, grad).second[1];
        };
        for (const Operator& op :
             std::vector<Operator>{log_partition, marginals, best_scores, of_transitions}) {
          const at::Tensor result = op(chain);
          EXPECT_TRUE(result.slice(0, 0, 3, 2).isnan().all().item<bool>())
              << states << ' ' << bad << result;
          EXPECT_TRUE(result[1].allclose(op(clean)[1]));
        }
        EXPECT_TRUE((best_paths(chain).slice(0, 0, 3, 2) == -1).all().item<bool>());
      });
    }
  }
}

TEST_P(Chains, MayBeEmpty) {
  const Chain none = random_chain(0, 4, 3);
  const Chain stateless = random_chain(2, 4, 0);
  for (const Chain& chain : {none, stateless, Chain{none.emissions, random({0, 3, 3, 3})}}) {
    const int64_t sequences = chain.emissions.size(0);
    for (const Operator& op : std::vector<Operator>{log_partition, best_scores}) {
      const auto [result, gradients] = differentiate(op, chain, full({sequences}, 1));
      EXPECT_TRUE(result.equal(full({sequences}, -kInf)));
      EXPECT_TRUE(gradients[1].equal(full(chain.transitions.sizes(), 0)));
      EXPECT_TRUE(!chain.start.defined() || gradients[2].equal(full(chain.start.sizes(), 0)));
    }
    EXPECT_EQ(marginals(chain).sizes(), chain.emissions.sizes());
    EXPECT_TRUE(best_paths(chain).equal(full({sequences, 4}, -1).to(at::kLong)));
  }
}

INSTANTIATE_OP_TESTS(Chains);
INSTANTIATE_OP_TESTS(WideChains, {at::kCPU, at::kCUDA}, {at::kFloat, at::kDouble});

}  // namespace
}  // namespace aten_ops::test
