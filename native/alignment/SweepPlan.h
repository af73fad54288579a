#pragma once

#include <cstdint>
#include <functional>
#include <ostream>

namespace aten_ops::native::alignment {

inline constexpr int kMaxSweepThreads = 512;
// A period's choices fit the shared memory of every supported GPU.
inline constexpr int kMaxPeriod = 256;

struct SweepProblem {
  bool is_cuda;
  int64_t tracks;
  int steps;
  int cells;
  bool chooses = false;
};

// On the GPU a thread has a cell. A track with more cells than a block has threads is cut into
// tiles, and takes a launch for each period. A tile first repeats the last `period` cells of the
// tile before it, which are all that can reach its own cells in that time. The CPU has only the
// period of forced_align.
struct SweepPlan {
  int threads;
  int period;  // a power of two from 8 up, and below `threads` if there are several tiles
  int tiles;
  bool keeps_choices = false;  // forced_align on the GPU: all of them, in place of a second pass
};

SweepPlan plan_sweeps_as(int threads, int period, const SweepProblem& problem);

SweepPlan plan_sweeps(const SweepProblem& problem);

// A test may force one, on either device.
using SweepPlanner = std::function<SweepPlan(const SweepProblem&)>;

// The forced plan, or else that of plan_sweeps. Logs the choice.
SweepPlan choose_sweep_plan(const char* kernel, const SweepProblem& problem);

std::ostream& operator<<(std::ostream& out, const SweepPlan& plan);

}  // namespace aten_ops::native::alignment
