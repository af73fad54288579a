#pragma once

#include "native/cuda/device/Cluster.cuh"
#include "native/cuda/rows/Parts.cuh"
#include "native/cuda/rows/StagedSlice.cuh"

namespace aten_ops::native::cuda {

// Left to itself, the compiler gives the lean operators more registers than they gain from. With 32
// they spill, and with 40 those that have overhead do. A block of the most threads may have 64.
template <typename Op>
inline constexpr int kStagedRegisters =
    !Op::kIsBulky && Op::kInputs == 1 && Op::kWritesLate == Op::kWritesRow &&
            sizeof(typename Op::input_t) <= 4
        ? (Op::kHasOverhead ? 48 : 40)
        : 64;

// SubWarp, Block, Cluster and Split: adjacent threads take adjacent packs of a row.
template <typename Op>
__global__ void __maxnreg__(kStagedRegisters<Op>)
    staged_rows_kernel(const Op op, const __grid_constant__ RowGrid<Op> grid) {
  using Exchange = ClusterExchange<typename Op::State>;
  if (grid.phase == Phase::Cluster) {
    Exchange::open();
  }
  const int lanes = grid.threads_per_row;
  const int lane = static_cast<int>(threadIdx.x) & (lanes - 1);
  const auto position = grid.parts.divmod(grid.block());
  const uint32_t index = position.div * grid.rows_per_block + (threadIdx.x >> (__ffs(lanes) - 1));
  const uint32_t part = position.mod;

  const Row row = grid.row(index);
  grid.await_input();
  bool is_read = true;
  if constexpr (SkipsRows<Op>) {
    is_read = op.reads(row);
  }
  const int length = is_read || Op::kWritesRow ? grid.part_length(index, part) : 0;
  StagedSlice<Op> slice(grid, row, grid.part_start(part), length, lane, is_read);
  RowTeam team(grid.totals.team_size(lanes), 1);
  run_phase(
      op, grid, slice, team, row, index, part, lane == 0, [&](const typename Op::State& state) {
        if (!Op::kReduces || grid.phase != Phase::Cluster) {
          return state;
        }
        WarpTeam mergers{kMaxClusterBlocks};
        return op.merge(PartsOf<Op>{Exchange::gather(state), static_cast<int>(grid.parts.divisor),
                                    lane % kMaxClusterBlocks, kMaxClusterBlocks},
                        mergers);
      });
}

}  // namespace aten_ops::native::cuda
