#include <ATen/OpMathType.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/full.h>
#include <c10/core/GradMode.h>

#include "native/alignment/LatticeLoss.h"
#include "native/alignment/SweepPlan.h"
#include "test/alignment/Reference.h"
#include "test/property/Plans.h"
#include "test/support/Derivatives.h"

namespace aten_ops::test::property {
namespace {

using native::alignment::SweepPlan;
using native::alignment::SweepProblem;

enum class Kind : uint8_t { Ctc, Transducer, BestPath };

// (B, T, U, V), with long rows or a large lattice.
Shape draw_sizes(Case& c, Kind kind) {
  const int64_t budget = c.budget();
  const int64_t classes = 1 + (kind != Kind::BestPath && c.one_in(4) ? c.size(budget) : c.size(40));
  const int64_t sequences = c.size(std::min<int64_t>(budget / classes, c.one_in(8) ? 70 : 4));
  const int64_t rest = std::max<int64_t>(budget / sequences / std::max<int64_t>(classes / 4, 1), 1);
  const Shape sizes = c.shape(2, std::min<int64_t>(rest, 40000));
  const int64_t frames = std::min<int64_t>(sizes[0], 1000);
  const int64_t labels = std::min<int64_t>(sizes[1], 1000) - 1;
  if (kind == Kind::Transducer || c.one_in(8)) {
    return {sequences, frames, labels, classes};
  }
  const auto [fewer, more] = std::minmax(frames, labels);
  return {sequences, more + c.between(0, fewer), fewer, classes};
}

// Its scores are not yet placed, and their padding holds NaN.
Alignment draw_alignment(Case& c, Kind kind, at::ScalarType dtype) {
  const Shape sizes = draw_sizes(c, kind);
  const int64_t sequences = sizes[0];
  const int64_t classes = sizes[3];
  const auto lengths = [&](int64_t most) {
    return c.integers({sequences}, c.one_of({most, most / 2, int64_t{0}}), most);
  };
  Alignment drawn{{}, {}, lengths(sizes[1]), lengths(sizes[2])};
  drawn.blank = c.one_of({int64_t{0}, classes - 1, c.between(0, classes - 1)});
  drawn.normalize = !c.one_in(4);
  const at::Tensor places = at::arange(sizes[2] + 1);
  const at::Tensor kinds =
      c.integers({sequences, sizes[2]}, 1, c.one_in(4) ? 1 + classes / 8 : classes - 1);
  drawn.targets = ((kinds + drawn.blank) % classes)
                      .where(places.slice(0, 0, -1) < drawn.labels.unsqueeze(1),
                             c.one_of({int64_t{-100}, drawn.blank, classes}));

  at::Tensor is_padding = at::arange(sizes[1]) >= drawn.frames.unsqueeze(1);
  if (kind == Kind::Transducer) {
    is_padding = is_padding.unsqueeze(2) | (places > drawn.labels.view({-1, 1, 1}));
  }
  Shape shape = is_padding.sizes().vec();
  shape.push_back(classes);
  at::Tensor scores = c.normal(shape) * c.one_of({1.0, 1.0, 10.0, 300.0});
  if (kind == Kind::BestPath) {
    // Sums are then exact, so that ties are ties.
    const double grain = c.one_of({1.0, 0x1p-10});
    scores = (scores / grain).round() * grain;
  }
  while (c.one_in(4)) {
    // The GPU's short weights cannot take the lower mask.
    const double mask = dtype == at::kDouble || kind == Kind::BestPath ? -1e3 : -1e7;
    scores += c.sprinkle(scores.new_zeros(shape), c.one_of({-kInf, mask}));
  }
  drawn.scores = scores.masked_fill(is_padding.unsqueeze(-1), kNaN);
  c.note("blank ", drawn.blank, ", normalize ", drawn.normalize);
  return drawn;
}

at::Tensor place_indices(Case& c, const char* name, const at::Tensor& values) {
  const at::Tensor placed = c.place(name, values, c.one_of({at::kLong, at::kInt}), 0);
  return c.one_in(4) ? placed.cpu() : placed;
}

Alignment draw_placed(Case& c, Kind kind) {
  const at::ScalarType dtype = c.floating_dtype();
  Alignment drawn = draw_alignment(c, kind, dtype);
  drawn.scores = kind == Kind::Ctc
                     ? c.place("logits", drawn.scores.transpose(0, 1), dtype, 0).transpose(0, 1)
                     : c.place("scores", drawn.scores, dtype, 0);
  return {leaf(drawn.scores),
          place_indices(c, "targets", drawn.targets),
          place_indices(c, "frames", drawn.frames),
          place_indices(c, "labels", drawn.labels),
          drawn.blank,
          drawn.normalize};
}

void check_loss(Case& c, Kind kind) {
  Alignment drawn = draw_placed(c, kind);
  const auto [losses, slopes] = reference::lattice_losses(drawn);
  if (kind == Kind::Ctc && c.one_in(3)) {
    const at::Tensor is_label = at::arange(drawn.targets.size(1)) < drawn.labels.cpu().unsqueeze(1);
    drawn.targets = place_indices(c, "concatenated", drawn.targets.cpu().masked_select(is_label));
  }
  const at::Tensor result = drawn.losses();
  require("losses", matches(result.detach(), losses));
  const at::Tensor grad = c.gradient_for(result);
  Shape shape(drawn.scores.dim(), 1);
  shape[0] = -1;
  const at::Tensor factors = grad.cpu().to(at::kDouble).reshape(shape);
  require("gradient", matches(gradient(result, drawn.scores, grad).contiguous(),
                              {slopes.values * factors, slopes.bounds * factors.abs()}));

  const c10::NoGradGuard no_gradient;
  require("losses without a gradient", matches(drawn.losses(), losses));
}

void check_forced_align(Case& c) {
  const Alignment drawn = draw_placed(c, Kind::BestPath);
  const auto [labels, scores] = drawn.best_paths();
  const auto [expected_labels, expected_scores] = reference::best_paths(drawn);
  require_equal("labels", labels, expected_labels);
  require_equal("scores", scores.detach(),
                expected_scores.to(at::toOpMathType(drawn.scores.scalar_type())));
}

Names plans(at::DeviceType device) {
  Names names = bulky_row_plans(device, {"measure_nodes", "node_gradient"});
  const Names sweeps =
      device == at::kCPU ? Names{"forced_align Whole"}
                         : phrases({{{"ctc_loss", "rnnt_loss", "forced_align"}, {"Whole", "Tiled"}},
                                    {{"forced_align"}, {"Whole", "Tiled"}, {"choices"}}});
  names.insert(names.end(), sweeps.begin(), sweeps.end());
  return names;
}

thread_local std::optional<SweepPlan> drawn_sweeps;

void draw_plan(Case& c) {
  drawn_sweeps.reset();
  if (!c.one_in(4)) {
    const int threads = c.one_of({32, 32, 64, 160, 512});
    drawn_sweeps = {threads, c.one_of({8, 16, threads == 512 ? 256 : 16}), 0, c.one_in(2)};
  }
}

std::shared_ptr<void> force_plans() {
  return std::make_shared<native::Forced<native::alignment::SweepPlanner>>(
      [](const SweepProblem& problem) {
        if (!drawn_sweeps) {
          return plan_sweeps(problem);
        }
        SweepPlan plan = plan_sweeps_as(drawn_sweeps->threads, drawn_sweeps->period, problem);
        plan.keeps_choices = problem.chooses && drawn_sweeps->keeps_choices;
        return plan;
      });
}

Results run_kernels(const at::Tensor& x) {
  using Loss = native::LatticeLoss<true>;
  const auto integers = x.options().dtype(at::kLong);
  Results results;
  // The first takes several tiles on a GPU.
  for (const Shape& shape : {Shape{700, 2, 9, 520}, {2, 30, 21, 40, 20}}) {
    const at::IntArrayRef sizes = at::IntArrayRef(shape).slice(0, shape.size() - 1);
    const at::Tensor logits = x.flatten().narrow(0, 0, c10::multiply_integers(sizes)).view(sizes);
    const at::Tensor targets = (at::arange(shape.back(), integers) % 8 + 1).expand({2, -1});
    const at::Tensor frames = at::full({2}, shape[sizes.size() == 3 ? 0 : 1], integers);
    const at::Tensor labels = at::full({2}, shape.back(), integers);
    const auto [losses, factors, record, posteriors] =
        Loss::forward(logits, targets, frames, labels, 0, true, false, false, false);
    results.insert(results.end(),
                   {losses, Loss::backward(factors, factors, record, posteriors, logits, targets,
                                           frames, labels, 0, true, false)});
    if (sizes.size() == 3) {
      results.push_back(std::get<0>(forced_align(logits.transpose(0, 1), targets)));
    }
  }
  return results;
}

const AddFamily family({.name = "alignment",
                        .operators = {{"ctc_loss", [](Case& c) { check_loss(c, Kind::Ctc); }},
                                      {"rnnt_loss",
                                       [](Case& c) { check_loss(c, Kind::Transducer); }},
                                      {"forced_align", check_forced_align}},
                        .plans = plans,
                        .run_kernels = run_kernels,
                        .force_plans = force_plans,
                        .draw_plan = draw_plan});

}  // namespace
}  // namespace aten_ops::test::property
