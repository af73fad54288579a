#include <ATen/OpMathType.h>
#include <ATen/ops/arange.h>
#include <c10/core/GradMode.h>

#include "aten_ops/chain.h"
#include "native/chain/Chain.h"
#include "native/chain/ChainPaths.h"
#include "test/chain/Fixture.h"
#include "test/property/Plans.h"
#include "test/support/Derivatives.h"

namespace aten_ops::test::property {
namespace {

using native::chain::ChainPlan;
using native::chain::ChainProblem;
using native::chain::Strategy;

thread_local std::optional<ChainPlan> drawn_plan;

struct Problem {
  Chain chain;
  at::Tensor grad;
  reference::ChainResults expected;
};

Problem draw_problem(Case& c, int64_t most_states = 300) {
  const int64_t budget = c.budget();
  const int64_t states = c.size(budget > 100000 ? most_states : 40);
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
    const at::Tensor lengths = c.integers(batch, c.one_in(4) ? 0 : 1, steps);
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
  at::Tensor is_spoilt = c.integers(problem.grad.sizes(), 0, 2) == 0;
  if (chain.lengths.defined()) {
    is_spoilt &= chain.lengths.cpu() > 0;
  }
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

at::Tensor lengths_of(const Chain& chain) {
  const at::IntArrayRef sizes = chain.emissions.sizes();
  return chain.lengths.defined()
             ? chain.lengths.cpu().to(at::kLong)
             : at::arange(1).new_full(sizes.slice(0, sizes.size() - 2), sizes[sizes.size() - 2]);
}

// In float32 at least, as those of the operators that give logarithms are.
Problem widened(const Chain& given) {
  std::array<at::Tensor, 4> scores = given.scores();
  for (at::Tensor& each : scores) {
    each = each.defined() ? leaf(each.to(at::toOpMathType(each.scalar_type()))) : each;
  }
  const at::Tensor ones = scores[0].new_ones(lengths_of(given).sizes());
  return {given.with_scores(scores), ones,
          reference::recurse_chain(given.with_scores(scores), ones)};
}

// The reference's own probabilities end at float64's range.
void require_logarithms(const char* what, const at::Tensor& actual, const Expected& probabilities) {
  const at::Tensor is_known = (probabilities.values > 1e-290) | (actual.cpu() > -660);
  const at::Tensor expected = probabilities.values.log().where(is_known, -kInf);
  require(what, matches(actual.cpu().where(is_known, -kInf).contiguous(),
                        {expected, probabilities.bounds + 1e-5 * expected.abs()}));
}

// Two routes to one gradient, which share no stage of their backward passes.
void require_same_gradients(const Chain& chain, const at::Tensor& a, const at::Tensor& b,
                            const at::Tensor& grad) {
  const auto expected = gradients(b, chain.scores(), grad);
  const auto actual = gradients(a, chain.scores(), grad);
  const double epsilon = a.scalar_type() == at::kDouble ? 1e-12 : 1e-5;
  for (size_t i = 0; i < actual.size(); ++i) {
    const bool is_near =
        !actual[i].defined() ||
        actual[i].allclose(expected[i], 10 * epsilon, epsilon * static_cast<double>(grad.numel()));
    require("gradients", testing::AssertionResult(is_near) << "number " << i << " differs");
  }
}

void check_chain_posterior(Case& c) {
  const Chain given = draw_problem(c).chain;
  const Problem problem = widened(given);
  const auto [total, log_marginals, counts] = given.call(chain_posterior);
  require("log-partition", matches(total.detach(), problem.expected.log_partition));
  require_logarithms("log-marginals", log_marginals.detach(), problem.expected.marginals);
  require("counts", matches(counts.detach(), problem.expected.gradients[1]));
  require_same_gradients(problem.chain, std::get<1>(problem.chain.call(chain_posterior)).exp(),
                         problem.chain.call(chain_marginals), c.gradient_for(log_marginals));
}

void check_chain_filter(Case& c) {
  Chain given = draw_problem(c).chain;
  given.end = at::Tensor();
  const Problem problem = widened(given);
  const auto [log_filtered, normalizers] =
      problem.chain.call([](const auto& e, const auto& a, const auto& start, const auto& /*end*/,
                            const auto& lengths) { return chain_filter(e, a, start, lengths); });
  const auto& [totals, bounds] = problem.expected.log_partition;
  const at::Tensor terms = normalizers.detach().cpu().to(at::kDouble);
  require("normalisers", matches(terms.sum(-1).to(normalizers.scalar_type()),
                                 {totals, bounds + 2e-7 * terms.abs().sum(-1)}));
  // At its last step, a filter has seen all.
  const at::Tensor is_last =
      (at::arange(terms.size(-1)) + 1 == lengths_of(given).unsqueeze(-1)).unsqueeze(-1);
  const auto& [marginals, marginal_bounds] = problem.expected.marginals;
  require_logarithms("filtered", log_filtered.detach().cpu().where(is_last, -kInf),
                     {marginals * is_last, marginal_bounds});
  const at::Tensor mask = is_last.to(log_filtered.device());
  const at::Tensor total = problem.chain.call(chain_log_partition);
  const at::Tensor is_possible = total.isfinite().unsqueeze(-1).unsqueeze(-1);
  require_same_gradients(
      problem.chain, log_filtered.exp() * mask + normalizers.sum(-1, true).unsqueeze(-1),
      problem.chain.call(chain_marginals) * mask + total.unsqueeze(-1).unsqueeze(-1),
      c.gradient_for(log_filtered) * is_possible);
}

void check_chain_sample(Case& c) {
  const Problem problem = draw_problem(c);
  const c10::NoGradGuard no_gradient;
  Shape shape = problem.grad.sizes().vec();
  shape.push_back(c.size(3));
  const at::Tensor seeds = c.place("seeds", c.integers(shape, 0, INT64_MAX - 1), at::kLong);
  const at::Tensor paths = problem.chain.call(native::ChainPaths<true>::sample, seeds).cpu();
  require_equal("absent states", paths < 0,
                (problem.expected.best_paths < 0).unsqueeze(-2).expand_as(paths));
  const at::Tensor probabilities =
      problem.expected.marginals.values.gather(-1, paths.mT().clamp_min(0));
  require("likely states", testing::AssertionResult(
                               ((probabilities > 1e-15) | (paths.mT() < 0)).all().item<bool>()));
  if (drawn_plan) {
    drawn_plan->trace_chunk = INT64_MAX;
    require_equal("unchunked paths", problem.chain.call(native::ChainPaths<true>::sample, seeds),
                  paths);
  }
}

// The reference gets the same chain with matrices.
void check_bands(Case& c) {
  Chain chain = draw_problem(c, 700).chain;
  const int64_t states = chain.emissions.size(-1);
  std::vector<int64_t> offsets;
  for (int64_t left = c.one_of({1, 2, 3, 3, 7, 12}); left > 0; --left) {
    const int64_t offset = c.one_in(6) ? c.between(-states - 1, states + 1) : c.between(-2, 3);
    if (std::ranges::find(offsets, offset) == offsets.end()) {
      offsets.push_back(offset);
    }
  }
  c.note("offsets ", offsets);
  Shape shape{std::ssize(offsets), states};
  if (chain.emissions.dim() == 3 && c.one_in(3)) {
    shape.insert(shape.begin(), chain.emissions.size(0));
  }
  at::Tensor values = c.normal(shape) * c.one_of({1.0, 60.0});
  values = c.one_in(5) ? c.sprinkle(values, -kInf) : values;
  const at::Tensor bands = leaf(c.place("bands", values, chain.emissions.scalar_type(), 0));
  const auto moves_of = [&](const at::Tensor& band, int64_t offset) {
    return band.slice(-1, std::max<int64_t>(-offset, 0), std::max<int64_t>(states - offset, 0));
  };
  shape[shape.size() - 2] = states;
  chain.transitions = bands.detach().new_full(shape, -kInf);
  for (int64_t k = 0; k < std::ssize(offsets); ++k) {
    chain.transitions.diagonal(offsets[k], -2, -1)
        .copy_(moves_of(bands.detach().select(-2, k), offsets[k]));
  }
  const at::Tensor noise = c.normal(lengths_of(chain).sizes());
  const at::Tensor grad = c.place("grad", (noise.abs() + 0.5).copysign(noise), bands.scalar_type());
  Problem problem{chain, grad, reference::recurse_chain(chain, grad)};
  problem.chain.transitions = bands;
  for (Expected* each : {&problem.expected.gradients[1], &problem.expected.best_gradients[1]}) {
    for (at::Tensor* matrices : {&each->values, &each->bounds}) {
      const at::Tensor banded = matrices->new_zeros(bands.sizes());
      for (int64_t k = 0; k < std::ssize(offsets); ++k) {
        moves_of(banded.select(-2, k), offsets[k]).copy_(matrices->diagonal(offsets[k], -2, -1));
      }
      *matrices = banded;
    }
  }

  const auto call = [&](const auto& op) {
    return problem.chain.call([&](const auto& e, const auto& a, const auto&... rest) {
      return op(e, a, offsets, rest...);
    });
  };
  const at::Tensor total = call(banded::chain_log_partition);
  require("log-partition", matches(total.detach(), problem.expected.log_partition));
  require_gradients(problem, total, problem.expected.gradients);
  const at::Tensor marginals = call(banded::chain_marginals);
  require("marginals", matches(marginals.detach(), problem.expected.marginals));
  const auto [scores, paths] = call(banded::chain_viterbi);
  require("best scores", matches(scores.detach(), problem.expected.best_scores));
  require_equal("paths", paths, problem.expected.best_paths);
  require_gradients(problem, scores, problem.expected.best_gradients);
  if (bands.element_size() > 2) {
    chain.transitions = chain.transitions.detach();
    const Chain shared{chain.emissions, {}, chain.start, chain.end};
    require_same_gradients(shared, marginals, chain.call(chain_marginals),
                           c.gradient_for(marginals));
  }
}

Names plans(at::DeviceType device) {
  const Names with_bands{"aten_ops::chain_log_partition",
                         "aten_ops::chain_marginals",
                         "aten_ops::chain_viterbi",
                         "chain_adjoints",
                         "chain_counts",
                         "chain_moves"};
  const Names others{"aten_ops::chain_posterior", "aten_ops::chain_filter",
                     "aten_ops::chain_sample", "aten_ops::_chain_derivative"};
  const Names strategies{"Resident", "Chunked", "Stepped", "Direct"};
  Names names = phrases({{with_bands, strategies, {"direct", "product"}},
                         {others, strategies, {"direct", "product"}},
                         {device == at::kCUDA ? with_bands : Names{}, {"Banded direct"}}});
  std::erase_if(names, [](const std::string& name) {
    return name.starts_with("aten_ops::_chain_derivative Direct");
  });
  return names;
}

void draw_plan(Case& c) {
  drawn_plan.reset();
  if (!c.one_in(4)) {
    drawn_plan = {
        c.one_of({Strategy::Resident, Strategy::Chunked, Strategy::Stepped, Strategy::Direct}),
        c.size(50),
        c.size(50),
        c.one_in(2),
        c.size(500),
        c.one_of({1, 2, 5, 1000})};
  }
}

ChainPlan follow_drawn_plan(const ChainProblem& problem) {
  return drawn_plan ? adapted(*drawn_plan, problem) : plan_chains(problem);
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
  const auto [same_total, log_marginals, counts] = chain.call(chain_posterior);
  const at::Tensor bands = chain.transitions.slice(0, 0, 3);
  results.insert(results.end(), {log_marginals, counts,
                                 chain.call(native::ChainPaths<true>::sample, paths.slice(1, 0, 2)),
                                 banded::chain_marginals(chain.emissions, bands, {0, 1, 2})});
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
                                      {"chain_viterbi", check_chain_viterbi},
                                      {"chain_posterior", check_chain_posterior},
                                      {"chain_filter", check_chain_filter},
                                      {"chain_sample", check_chain_sample},
                                      {"banded chains", check_bands}},
                        .plans = plans,
                        .run_kernels = run_kernels,
                        .force_plans = force_plans,
                        .draw_plan = draw_plan});

}  // namespace
}  // namespace aten_ops::test::property
