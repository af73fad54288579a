#include <c10/core/GradMode.h>

#include "aten_ops/chain.h"
#include "native/chain/Chain.h"
#include "native/chain/ChainPaths.h"
#include "native/chain/ChainPlan.h"
#include "test/chain/Reference.h"
#include "test/property/Plans.h"
#include "test/support/Derivatives.h"

namespace aten_ops::test::property {
namespace {

using native::chain::ChainPlan;
using native::chain::ChainProblem;
using native::chain::Strategy;

struct Problem {
  Chain chain;
  at::Tensor grad;
  reference::ChainResults expected;
};

Problem draw_problem(Case& c) {
  const int64_t budget = c.budget();
  const int64_t states = c.size(budget > 100000 ? 300 : 40);
  const Shape sizes = c.shape(2, std::clamp<int64_t>(budget / states / states, 3, 1000));
  const int64_t steps = sizes[1];
  const Shape batch = c.one_in(8) ? Shape{} : Shape{sizes[0]};
  const at::ScalarType dtype = c.floating_dtype();

  // Masks are added, and only the batch is expanded: equal scores would tie paths, and leave the
  // choice to rounding.
  const auto draw = [&](const char* name, const Shape& leading, Shape shape, double spread) {
    shape.insert(shape.begin(), leading.begin(), leading.end());
    at::Tensor scores = c.normal(shape) * spread;
    while (c.one_in(5)) {
      scores += c.sprinkle(scores.new_zeros(shape), c.one_of({-kInf, -kInf, -1e3}));
    }
    return leaf(c.place(name, scores, dtype, std::ssize(leading)));
  };
  const Shape shared = batch.empty() || c.one_in(2) ? batch : Shape{1};
  Chain chain;
  chain.emissions = draw("emissions", batch, {steps, states}, c.one_of({1.0, 1.0, 10.0, 100.0}));
  const double spread = c.one_of({1.0, 1.0, 3.0, 60.0});
  chain.transitions =
      c.one_in(5) ? draw("transitions", shared, {steps - 1, states, states}, spread)
                  : draw("transitions", c.one_in(4) ? shared : Shape{}, {states, states}, spread);
  if (c.one_in(2)) {
    chain.start = draw("start", c.one_in(3) ? shared : Shape{}, {states}, 1);
  }
  if (c.one_in(2)) {
    chain.end = draw("end", c.one_in(3) ? shared : Shape{}, {states}, 1);
  }
  if (c.one_in(2)) {
    const at::Tensor lengths = c.integers(batch, 1, steps);
    chain.lengths = c.place("lengths", lengths, c.one_of({at::kLong, at::kInt}));
    chain.lengths = c.one_in(4) ? chain.lengths.cpu() : chain.lengths;
  }
  const at::Tensor noise = c.normal(batch);
  const at::Tensor grad = c.place("grad", (noise.abs() + 0.5).copysign(noise), dtype);
  return {chain, grad, reference::recurse_chain(chain, grad)};
}

void require_gradients(const Problem& problem, const at::Tensor& result,
                       const std::array<Expected, 4>& expected) {
  constexpr std::array kNames{"gradient of emissions", "gradient of transitions",
                              "gradient of start", "gradient of end"};
  const auto actual = gradients(result, problem.chain.scores(), problem.grad);
  for (size_t i = 0; i < actual.size(); ++i) {
    if (actual[i].defined()) {
      require(kNames[i], matches(actual[i], expected[i]));
    }
  }
}

// The chain, with NaN or +inf in the first step of some sequences, and which those are.
std::pair<Chain, at::Tensor> spoil(Case& c, const Problem& problem) {
  Chain chain = problem.chain;
  const at::Tensor emissions = chain.emissions.detach().cpu().clone();
  const at::Tensor is_spoilt = c.integers(problem.grad.sizes(), 0, 2) == 0;
  const int64_t state = c.between(0, emissions.size(-1) - 1);
  emissions.select(-1, state).select(-1, 0).masked_fill_(is_spoilt, c.one_of({kInf, kNaN}));
  chain.emissions = c.place("spoilt", emissions, emissions.scalar_type(), 0);
  return {chain, is_spoilt};
}

void check_chain_log_partition(Case& c) {
  const Problem problem = draw_problem(c);
  const at::Tensor total = problem.chain.call(chain_log_partition);
  const auto& [values, bounds] = problem.expected.log_partition;
  require("result", matches(total.detach(), {values, bounds}));
  require_gradients(problem, total, problem.expected.gradients);

  // Without a gradient, only one direction runs.
  const c10::NoGradGuard no_gradient;
  const auto [chain, is_spoilt] = spoil(c, problem);
  require("spoilt result",
          matches(chain.call(chain_log_partition), {values.masked_fill(is_spoilt, kNaN), bounds}));
}

void check_chain_marginals(Case& c) {
  const Problem problem = draw_problem(c);
  require("result",
          matches(problem.chain.call(chain_marginals).detach(), problem.expected.marginals));
}

void check_chain_viterbi(Case& c) {
  const Problem problem = draw_problem(c);
  const auto [scores, paths] = problem.chain.call(chain_viterbi);
  require("scores", matches(scores.detach(), problem.expected.best_scores));
  require_equal("paths", paths, problem.expected.best_paths);
  require_gradients(problem, scores, problem.expected.best_gradients);

  const auto [chain, is_spoilt] = spoil(c, problem);
  require_equal("spoilt paths", std::get<1>(chain.call(chain_viterbi)),
                problem.expected.best_paths.masked_fill(is_spoilt.unsqueeze(-1), -1));
}

Names plans(at::DeviceType /*device*/) {
  const Names kernels{"aten_ops::chain_log_partition", "aten_ops::chain_marginals",
                      "aten_ops::chain_viterbi", "chain_counts", "chain_moves"};
  return phrases({{kernels, {"Resident", "Chunked", "Stepped"}, {"direct", "product"}}});
}

thread_local std::optional<ChainPlan> drawn_plan;

void draw_plan(Case& c) {
  drawn_plan.reset();
  if (!c.one_in(4)) {
    drawn_plan = {c.one_of({Strategy::Resident, Strategy::Chunked, Strategy::Stepped}), c.size(50),
                  c.size(50), c.one_in(2), c.size(500)};
  }
}

ChainPlan follow_drawn_plan(const ChainProblem& problem) {
  using native::chain::kMaxResidentStates;
  const auto& chains = problem.chains;
  // Chunks take `states` times the work.
  const int64_t most_states = problem.is_cuda ? kMaxResidentStates : 40;
  if (!drawn_plan || (drawn_plan->strategy == Strategy::Chunked && chains.states > most_states) ||
      (drawn_plan->strategy == Strategy::Resident && chains.states > kMaxResidentStates)) {
    return plan_chains(problem);
  }
  ChainPlan plan = *drawn_plan;
  plan.chunk =
      plan.strategy == Strategy::Chunked ? std::min(plan.chunk, chains.steps) : chains.steps;
  plan.trace_chunk = std::min(plan.trace_chunk, chains.steps);
  return plan;
}

std::shared_ptr<void> force_plans() {
  return std::make_shared<native::Forced<native::chain::ChainPlanner>>(follow_drawn_plan);
}

void run_chains(const at::Tensor& values, at::IntArrayRef shape, Results& results) {
  const int64_t states = shape[2];
  const Chain chain{values.narrow(0, 0, c10::multiply_integers(shape)).view(shape),
                    values.narrow(0, 1, states * states).view({states, states}),
                    values.narrow(0, 2, states)};
  constexpr std::array kWanted{true, true, true, false};
  const auto [total, messages] = chain.call(native::Chain<true>::forward);
  const auto [best, paths] = chain.call(chain_viterbi);
  const at::Tensor grad = values.narrow(0, 3, shape[0]);
  results.insert(results.end(), {total, best, paths, chain.call(chain_marginals)});
  for (const auto& [emissions, transitions, start, end] :
       {chain.call(native::Chain<true>::backward, grad, messages, kWanted),
        chain.call(native::ChainPaths<true>::score_backward, grad, paths, kWanted)}) {
    results.insert(results.end(), {emissions, transitions, start});
  }
}

Results run_kernels(const at::Tensor& x) {
  Results results;
  // Resident, chunked and stepped on a GPU.
  for (const at::DimVector& shape : {at::DimVector{30, 40, 20}, {2, 700, 5}, {8, 3, 260}}) {
    run_chains(x.flatten(), shape, results);
  }
  return results;
}

const AddFamily family({.name = "chain",
                        .operators = {{"chain_log_partition", check_chain_log_partition},
                                      {"chain_marginals", check_chain_marginals},
                                      {"chain_viterbi", check_chain_viterbi}},
                        .plans = plans,
                        .run_kernels = run_kernels,
                        .force_plans = force_plans,
                        .draw_plan = draw_plan});

}  // namespace
}  // namespace aten_ops::test::property
