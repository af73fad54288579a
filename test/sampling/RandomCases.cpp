#include <ATen/OpMathType.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/full.h>

#include "aten_ops/sampling.h"
#include "native/sampling/Sampling.h"
#include "native/sampling/cuda/SamplingPlan.h"
#include "test/property/Plans.h"
#include "test/sampling/Reference.h"
#include "test/support/Derivatives.h"

namespace aten_ops::test::property {
namespace {

using Kernels = native::Sampling<true>;

at::Tensor draw_logits(Case& c) {
  const int64_t budget = std::min<int64_t>(c.budget(), 1 << 19);
  const int64_t tokens = c.one_in(4) ? std::max(c.size(budget), c.size(budget)) : c.size(budget);
  Shape shape = c.shape(c.between(0, 2), std::clamp<int64_t>(budget / tokens, 1, 40));
  shape.push_back(tokens);
  at::Tensor x = c.normal(shape) * c.one_of({0.0, 1e-3, 1.0, 1.0, 3.0, 3.0, 30.0});
  if (c.one_in(4)) {
    const double grain = c.one_of({0.125, 2.0});
    x = (x / grain).round() * grain;
  }
  x = (c.one_in(8) ? std::get<0>(x.sort(-1, c.one_in(2))) : x) + c.one_of({0.0, 0.0, -20.0, 1e4});
  const at::ScalarType dtype = c.floating_dtype();
  while (c.one_in(3)) {
    const double lowest = dtype == at::kHalf ? -65504 : dtype == at::kDouble ? -1e308 : -3.3e38;
    x = c.sprinkle(x, c.one_of({-kInf, -kInf, lowest, -1e9, 0.0, kInf, kNaN}));
  }
  return leaf(c.place("logits", x, dtype));
}

struct Problem {
  at::Tensor logits;
  SamplingSettings settings;
  bool is_per_row;
  at::Tensor kept;

  explicit Problem(Case& c) : logits(draw_logits(c)), is_per_row(c.one_in(2)) {
    const at::IntArrayRef rows = logits.sizes().slice(0, logits.dim() - 1);
    const auto column = [&](const char* name, at::ScalarType dtype, const auto& value) {
      const at::Tensor values = at::full(rows, value(), at::kDouble);
      for (int64_t row = 0; is_per_row && row < values.numel(); ++row) {
        values.mutable_data_ptr<double>()[row] = value();
      }
      return is_per_row ? c.place(name, values, dtype) : values;
    };
    const auto real = [&] { return c.one_of({at::kFloat, at::kDouble}); };
    const auto share = [&] { return static_cast<double>(c.between(1, 999)) / 1000; };
    settings = {
        column("temperature", real(),
               [&] { return c.one_of({0.0, 0.01, 0.7, 1., 1., 1., 2., 9.}); }),
        column(
            "top_k", c.one_of({at::kLong, at::kInt}),
            [&] { return c.one_in(2) ? 0.0 : static_cast<double>(c.size(2 * logits.size(-1))); }),
        column("top_p", real(),
               [&] { return c.one_of({1.0, 1.0, 1.0, 0.9, 0.99999, 1e-9, share(), share()}); }),
        column("min_p", real(), [&] { return c.one_of({0.0, 0.0, 0.0, 0.0, 1.0, share() / 4}); })};
    kept = call([](const auto&... all) { return Kernels::filter(all..., false); }) > -kInf;
    require("kept set", reference::is_kept_set(kept, logits, settings));
  }

  template <typename Function>
  at::Tensor call(const Function& function) const {
    const auto& [temperature, top_k, top_p, min_p] = settings;
    return function(logits.detach(), temperature, top_k.to(at::kLong), top_p, min_p, 1, 0, 1, 0);
  }

  // Calls by_tensors or by_numbers with the logits and the settings.
  auto either(const auto& by_tensors, const auto& by_numbers, const at::Tensor& x,
              const auto&... rest) const {
    const auto& [temperature, top_k, top_p, min_p] = settings;
    const auto first = [](const at::Tensor& each) { return each.flatten()[0].item<double>(); };
    return is_per_row ? by_tensors(x, temperature, top_k, top_p, min_p, rest...)
                      : by_numbers(x, first(temperature), static_cast<int64_t>(first(top_k)),
                                   first(top_p), first(min_p), rest...);
  }

  at::Tensor divisor() const {
    const at::Tensor temperature = settings.temperature.to(at::kCPU, at::kDouble).unsqueeze(-1);
    return temperature.where(temperature > 0, 1);
  }
};

void check_filter_logits(Case& c) {
  const Problem problem(c);
  const at::Tensor result = problem.either(per_row::filter_logits, filter_logits, problem.logits);
  const at::Tensor x = problem.logits.detach().to(at::kCPU, at::kDouble);
  at::Tensor scaled = (x / problem.divisor()).where(problem.kept.cpu(), -kInf);
  const at::Tensor rounded = scaled.to(result.scalar_type()).to(at::kDouble);
  scaled = scaled.where(rounded.isfinite(), rounded).masked_fill(x.isnan().any(-1, true), kNaN);
  require("logits", matches(result.detach(), {scaled, scaled.abs() * 0x1p-22}));

  const at::Tensor grad = c.gradient_for(result);
  const at::Tensor slopes =
      (grad.cpu().to(at::kDouble) / problem.divisor()).where(scaled != -kInf, 0);
  require("gradient", matches(gradient(result, problem.logits, grad).contiguous(),
                              {slopes, slopes.abs() * 1e-4}));
}

void check_sample(Case& c) {
  const Problem problem(c);
  const at::Tensor& x = problem.logits;
  const at::Tensor seeds =
      c.place("seeds", c.integers(x.sizes().slice(0, x.dim() - 1), -9, 999), at::kLong);
  const auto draw = [&](const at::Tensor& logits) {
    return problem.either(per_row::sample, sample, logits, seeds, std::nullopt);
  };
  const auto [indices, log_probs] = draw(x);
  require_equal("indices of a dense copy", std::get<0>(draw(x.detach().contiguous().clone())),
                indices.cpu());

  const at::Tensor all =
      reference::log_probabilities(problem.kept, x, problem.settings.temperature);
  const at::Tensor drawn = indices.cpu().unsqueeze(-1);
  const at::Tensor expected = all.gather(-1, drawn.clamp_min(0)).squeeze(-1);
  require_equal("bad rows", indices == -1, expected.isnan());
  require_equal("impossible draws", expected < -50,
                expected.new_zeros(expected.sizes(), at::kBool));
  require("log-probabilities",
          matches(log_probs.detach(), {expected, 2e-6 + expected.abs() * 0x1p-21}));

  const at::Tensor grad = c.gradient_for(log_probs);
  const at::Tensor varies = x.detach().cpu().amax(-1, true).isfinite();
  const at::Tensor factor = grad.cpu().to(at::kDouble).unsqueeze(-1) / problem.divisor();
  const at::Tensor is_drawn = (at::arange(x.size(-1)) == drawn).to(at::kDouble);
  const Expected slopes{(factor * (is_drawn - all.exp())).where(varies, 0),
                        (factor.abs() * (1e-4 * (is_drawn + all.exp()) + 1e-28)).where(varies, 0)};
  require("gradient",
          matches(gradient(log_probs, x, grad, c.one_in(4)).detach().contiguous(), slopes));
}

Names plans(at::DeviceType device) {
  return device == at::kCPU
             ? Names{}
             : phrases({{{"sampling"}, {"staged", "streamed"}, {"Block", "Cluster"}}});
}

thread_local std::optional<native::cuda::SamplingPlan> drawn_sampling;

void draw_plan(Case& c) {
  drawn_sampling.reset();
  if (c.one_in(2)) {
    drawn_sampling = {c.one_of({1, 2, 3, 8, 10, 16}), c.one_of({32, 64, 256}), 0, !c.one_in(3), 0};
  }
}

std::shared_ptr<void> force_plans() {
  using namespace native::cuda;
  return std::make_shared<native::Forced<SamplingPlanner>>(
      [](const SamplingProblem& problem, const DeviceLimits& real) {
        DeviceLimits limits = drawn_limits(real);
        if (!drawn_sampling) {
          return plan_sampling(problem, limits);
        }
        limits.shared_bytes_per_block *= drawn_sampling->is_staged ? 1 : 0;
        return plan_sampling_as(drawn_sampling->blocks, drawn_sampling->threads, problem, limits);
      });
}

Results run_kernels(const at::Tensor& x) {
  const at::Tensor seeds = at::arange(x.size(0), x.options().dtype(at::kLong));
  const auto [indices, log_probs] = sample(x, 0.8, 5000, 0.9, 0, seeds);
  return {indices, log_probs, std::get<0>(sample(x, 1, 0, 1, 0, seeds)),
          filter_logits(x, 1, 0, 0.9, 1e-3),
          Kernels::sample_backward(x, {}, {}, {}, {}, 0.8, 5000, 0.9, 0, log_probs, indices)};
}

const AddFamily family({.name = "sampling",
                        .operators = {{"sample", check_sample},
                                      {"filter_logits", check_filter_logits}},
                        .plans = plans,
                        .run_kernels = run_kernels,
                        .force_plans = force_plans,
                        .draw_plan = draw_plan});

}  // namespace
}  // namespace aten_ops::test::property
