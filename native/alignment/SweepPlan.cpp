#include "native/alignment/SweepPlan.h"

#include "native/core/Forced.h"
#include "native/core/IntMath.h"
#include "native/core/PlanLog.h"
#include "native/cuda/Geometry.h"

namespace aten_ops::native::alignment {

SweepPlan plan_sweeps_as(int threads, int period, const SweepProblem& problem) {
  if (!problem.is_cuda || problem.cells <= threads) {
    return {static_cast<int>(round_up(std::min(problem.cells, threads), cuda::kWarpSize)), period,
            1};
  }
  return {threads, period, static_cast<int>(ceil_div(problem.cells - period, threads - period))};
}

SweepPlan plan_sweeps(const SweepProblem& problem) {
  // From here on, forced_align would keep half a gigabyte with the shorter period.
  constexpr double kManyCells = 0x1p32;
  const double cells = static_cast<double>(problem.tracks) * problem.steps * problem.cells;
  constexpr double kFewChoices = 0x1p28;
  SweepPlan plan =
      plan_sweeps_as(kMaxSweepThreads, cells > kManyCells ? kMaxPeriod : kMaxPeriod / 2, problem);
  plan.keeps_choices = problem.chooses && cells <= kFewChoices;
  return plan;
}

SweepPlan choose_sweep_plan(const char* kernel, const SweepProblem& problem) {
  const SweepPlanner* forced = Forced<SweepPlanner>::current();
  const SweepPlan plan = forced != nullptr ? (*forced)(problem) : plan_sweeps(problem);
  log_plan(kernel, plan, problem.tracks, " x ", problem.steps, " x ", problem.cells);
  return plan;
}

std::ostream& operator<<(std::ostream& out, const SweepPlan& plan) {
  return out << (plan.tiles > 1 ? "Tiled" : "Whole") << (plan.keeps_choices ? " choices" : "")
             << " threads=" << plan.threads << " period=" << plan.period << " tiles=" << plan.tiles;
}

}  // namespace aten_ops::native::alignment
