#include "test/chain/Fixture.h"

#include <ATen/ops/ones.h>
#include <ATen/ops/randint.h>

#include "aten_ops/chain.h"
#include "native/core/Forced.h"
#include "test/support/Derivatives.h"
#include "test/support/Inputs.h"

namespace aten_ops::test {

native::chain::ChainPlan adapted(native::chain::ChainPlan plan,
                                 const native::chain::ChainProblem& problem) {
  using namespace native::chain;
  const auto& chains = problem.chains;
  // Chunks take `states` times the work.
  const int64_t most_states = problem.is_cuda ? kMaxResidentStates : 40;
  if (problem.bands > 0) {
    const bool fits =
        problem.is_cuda && problem.bands <= kMostBands &&
        std::min(plan.block + problem.reach * plan.chunk, chains.states) <= kBandThreads;
    plan.strategy = fits && plan.counts_by_product ? Strategy::Banded : Strategy::Direct;
    plan.counts_by_product = false;
  } else if ((plan.strategy == Strategy::Direct && problem.order > 0) ||
             (plan.strategy == Strategy::Chunked && chains.states > most_states) ||
             (plan.strategy == Strategy::Resident && chains.states > kMaxResidentStates)) {
    return plan_chains(problem);
  }
  const bool has_chunks = plan.strategy == Strategy::Chunked || plan.strategy == Strategy::Banded;
  plan.chunk = has_chunks ? std::min(plan.chunk, chains.steps) : chains.steps;
  plan.trace_chunk = std::min(plan.trace_chunk, chains.steps);
  plan.block = std::clamp<int64_t>(chains.states, 1, plan.block);
  return plan;
}

Chain ChainTest::random_chain(int64_t sequences, int64_t steps, int64_t states, double deviation) {
  const at::Tensor lengths = at::randint(1, steps + 1, {sequences}, at::kLong);
  lengths.slice(0, 0, 1).fill_(steps);
  return {random({sequences, steps, states}, deviation), random({states, states}), random({states}),
          random({states}), lengths.to(options().device())};
}

Chain ChainTest::left_to_right(const Chain& chain) {
  const at::Tensor allowed = at::ones(chain.transitions.sizes(), options()).triu().tril(2);
  Chain banded = chain;
  banded.transitions = chain.transitions.masked_fill(allowed == 0, -kInf);
  banded.start = full({chain.emissions.size(-1)}, -kInf);
  banded.start[0] = 0;
  return banded;
}

at::Tensor ChainTest::random_grad(const Chain& chain) {
  const at::Tensor noise = random(chain.emissions.sizes().slice(0, chain.emissions.dim() - 2));
  return (noise.abs() + 0.5).copysign(noise);
}

void ChainTest::under_each_plan(const Chain& chain, const std::function<void()>& body) {
  using namespace native::chain;
  body();
  const int64_t steps = chain.emissions.size(-2);
  const int64_t states = chain.emissions.size(-1);
  const int64_t few = steps / 4 + 1;
  std::vector<ChainPlan> plans;
  if (!is_cuda() || states <= kMaxResidentStates) {
    plans.push_back({Strategy::Resident, steps, few, false, 3 * few, 1});
  }
  // The others are slow beyond these sizes.
  if (states <= (is_cuda() ? kMaxResidentStates : 40)) {
    plans.push_back({Strategy::Chunked, few, 1, true, few, 3});
    plans.push_back(
        {Strategy::Chunked, steps < 100 ? 1 : 37, steps, false, steps * 100, states + 1});
  }
  if (steps <= 1000) {
    plans.push_back({Strategy::Stepped, steps, 2, true, 2 * steps + 1, 2});
    plans.push_back({Strategy::Direct, steps, 3, false, steps, 1});
  }
  plans.push_back({Strategy::Direct, steps, few, false, few, states + 1});
  for (const ChainPlan& plan : plans) {
    SCOPED_TRACE(testing::Message() << plan);
    const native::Forced<ChainPlanner> forced(
        [&](const ChainProblem& problem) { return adapted(plan, problem); });
    body();
  }
}

void ChainTest::check(const Chain& chain, Reference solve) {
  SCOPED_TRACE(describe(chain.emissions) + ", transitions " + describe(chain.transitions));
  const at::Tensor grad = random_grad(chain);
  const reference::ChainResults expected = solve(chain, grad);
  const auto check_gradients = [&](const Operator& op, const Expected& value,
                                   const std::array<Expected, 4>& gradients) {
    const auto [result, actual] = differentiate(op, chain, grad);
    EXPECT_TRUE(matches(result, value));
    for (size_t i = 0; i < actual.size(); ++i) {
      if (chain.scores()[i].defined()) {
        EXPECT_TRUE(matches(actual[i], gradients[i])) << "gradient " << i;
      }
    }
  };
  under_each_plan(chain, [&] {
    EXPECT_TRUE(matches(log_partition(chain), expected.log_partition));
    EXPECT_TRUE(matches(marginals(chain), expected.marginals));
    check_gradients(log_partition, expected.log_partition, expected.gradients);
    SCOPED_TRACE("Viterbi");
    EXPECT_TRUE(best_paths(chain).cpu().equal(expected.best_paths));
    check_gradients(best_scores, expected.best_scores, expected.best_gradients);
  });
}

std::pair<at::Tensor, std::array<at::Tensor, 4>> ChainTest::differentiate(const Operator& op,
                                                                          const Chain& chain,
                                                                          const at::Tensor& grad) {
  std::array<at::Tensor, 4> scores = chain.scores();
  for (at::Tensor& each : scores) {
    each = each.defined() ? leaf(each) : each;
  }
  const at::Tensor result = op(chain.with_scores(scores));
  std::ranges::copy(gradients(result, scores, grad), scores.begin());
  return {result.detach(), scores};
}

at::Tensor ChainTest::log_partition(const Chain& chain) {
  return chain.call(chain_log_partition);
}

at::Tensor ChainTest::marginals(const Chain& chain) {
  return chain.call(chain_marginals);
}

at::Tensor ChainTest::best_scores(const Chain& chain) {
  return std::get<0>(chain.call(chain_viterbi));
}

at::Tensor ChainTest::best_paths(const Chain& chain) {
  return std::get<1>(chain.call(chain_viterbi));
}

}  // namespace aten_ops::test
