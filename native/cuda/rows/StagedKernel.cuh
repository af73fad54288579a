#pragma once

#include "native/cuda/device/Cluster.cuh"
#include "native/cuda/rows/Parts.cuh"
#include "native/cuda/rows/StagedSlice.cuh"

namespace aten_ops::native::cuda {

#if __CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 || __CUDA_ARCH__ == 1000
inline constexpr bool kHolds2048Threads = true;
#else
inline constexpr bool kHolds2048Threads = false;
#endif

// Two full blocks a multiprocessor hold the lean operators to 32 registers. Left to itself, which
// is what 0 means, the compiler takes a few more, and that costs a split row 5%.
template <typename Op>
inline constexpr int kStagedBlocks =
    kHolds2048Threads && Op::kOperands == 2 && sizeof(typename Op::input_t) <= 4 ? 2 : 0;

// SubWarp, Block, Cluster and Split: adjacent threads take adjacent packs of a row.
template <typename Op>
__global__ void __launch_bounds__(kMaxThreads, kStagedBlocks<Op>)
    staged_rows_kernel(const Op op, const __grid_constant__ RowGrid<Op> grid) {
  if (grid.phase == Phase::Cluster) {
    announce_to_cluster();
  }
  const int lanes = grid.threads_per_row;
  const int lane = static_cast<int>(threadIdx.x) & (lanes - 1);
  const auto position = grid.parts.divmod(grid.block());
  const uint32_t index = position.div * grid.rows_per_block + (threadIdx.x >> (__ffs(lanes) - 1));
  const uint32_t part = position.mod;

  const Row row = grid.row(index);
  grid.await_input();
  const StagedSlice<Op> slice(row, grid.part_start(part), grid.part_length(index, part), lane,
                              lanes);
  RowTeam team(grid.totals.team_size(lanes), 1);
  run_phase(op, grid, slice, team, row, index, part, lane == 0,
            [&](const typename Op::State& state) {
              if (grid.phase != Phase::Cluster) {
                return state;
              }
              WarpTeam mergers{kMaxClusterBlocks};
              return Op::merge(
                  PartsOf<Op>{gather_from_cluster(state), static_cast<int>(grid.parts.divisor),
                              lane % kMaxClusterBlocks, kMaxClusterBlocks},
                  mergers);
            });
}

}  // namespace aten_ops::native::cuda
