#pragma once

#include "native/cuda/LineTeam.cuh"
#include "native/cuda/device/Overlap.cuh"

namespace aten_ops::native::cuda {

template <typename Stage>
__global__ void __launch_bounds__(kMaxLineThreads)
    stage_kernel(const Stage stage, int64_t lines, int size) {
  overlap_with_neighbours();
  LineTeam team(size);
  if (team.line() < lines) {
    stage(team, team.line());
  }
}

// While there are lines enough to fill the GPU, a thread takes several entries, which spares
// reductions. Eight threads still read whole sectors.
inline int stage_team_size(int64_t lines, int64_t width) {
  constexpr int64_t kThreadsToFill = 1 << 18;
  constexpr int64_t kEntries = 8;
  const int64_t enough = std::max({width / kEntries, kThreadsToFill / lines, int64_t{8}});
  return static_cast<int>(ceil_power_of_two(std::min({width, enough, int64_t{kMaxLineThreads}})));
}

// Runs each line of a stage (see core/Team.h). `device` is the current device.
template <typename Stage>
void launch_stage(c10::Device device, const Stage& stage) {
  constexpr int kPackedThreads = 128;
  if (const int64_t lines = stage.lines(); lines > 0) {
    const int size = stage_team_size(lines, stage.width());
    launch(stage_kernel<Stage>, device, LineTeam::shape(lines, size, kPackedThreads), stage, lines,
           size);
  }
}

}  // namespace aten_ops::native::cuda
