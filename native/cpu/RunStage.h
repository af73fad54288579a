#pragma once

#include "native/core/IntMath.h"
#include "native/core/Parallel.h"
#include "native/cpu/SimdTeam.h"

namespace aten_ops::native::cpu::inline CPU_CAPABILITY {

// The stage is copied, or every store would force its members to be read again.
template <typename Stage>
[[gnu::flatten]] void run_lines(const Stage& source, int64_t begin, int64_t end) {
  const Stage stage = source;
  const SimdTeam team;
  for (int64_t line = begin; line < end; ++line) {
    stage(team, line);
  }
}

// Runs each line of a stage (see core/Team.h).
template <typename Stage>
void run_stage(const Stage& stage) {
  // An element of a stage costs several times as much as one of a row operator.
  constexpr int64_t kGrainEntries = 4096;
  int64_t cost = stage.width();
  if constexpr (requires { stage.cost(); }) {
    cost = stage.cost();
  }
  parallel_for(stage.lines(), ceil_div(kGrainEntries, cost + 1),
               [&](int64_t begin, int64_t end) { run_lines(stage, begin, end); });
}

}  // namespace aten_ops::native::cpu::inline CPU_CAPABILITY
