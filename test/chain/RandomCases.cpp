#include <c10/core/GradMode.h>

#include "aten_ops/chain.h"
#include "test/chain/Reference.h"
#include "test/property/Case.h"
#include "test/support/Derivatives.h"

namespace aten_ops::test::property {
namespace {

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

}  // namespace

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

}  // namespace aten_ops::test::property
