#pragma once

#include "native/cuda/rows/Parts.cuh"
#include "native/cuda/rows/RegisterSlice.cuh"

namespace aten_ops::native::cuda {

// Columns and SplitColumns: adjacent threads take adjacent rows, which coalesces when the rows run
// along an outer dimension. Loads are one element wide, so any strides will do; a thread issues
// all of its loads before it uses one.
template <typename Op, int RowsPerThread>
__global__ void __launch_bounds__(kMaxThreads)
    columns_kernel(const Op op, const __grid_constant__ RowGrid<Op> grid) {
  constexpr int kCapacity =
      column_capacity(Op::kInputs, sizeof(typename Op::input_t)) / RowsPerThread;
  const int teams = grid.rows_per_block / RowsPerThread;
  const int lanes = grid.threads_per_row;
  const int lane = static_cast<int>(threadIdx.x) >> (__ffs(teams) - 1);
  const auto position = grid.row_blocks.divmod(grid.block());
  const uint32_t first_index = position.mod * grid.rows_per_block + (threadIdx.x & (teams - 1));
  const uint32_t part = position.div;

  grid.await_input();
  std::array<Row, RowsPerThread> rows;
  std::array<RegisterSlice<Op, 1, kCapacity>, RowsPerThread> slices;
#pragma unroll
  for (int i = 0; i < RowsPerThread; ++i) {
    const uint32_t index = first_index + i * teams;
    rows[i] = grid.row(index);
    slices[i].origin = grid.part_start(part);
    slices[i].load(Cursor<Op>::at(rows[i], slices[i].origin, grid.steps), grid.steps, lane, lanes,
                   count_below(grid.part_length(index, part), lane, lanes));
  }
  // Short rows have one thread each, and need no shared memory.
  auto team = [&] {
    if constexpr (RowsPerThread == 1) {
      return ColumnTeam(lanes, teams);
    } else {
      return WarpTeam{1};
    }
  }();
#pragma unroll
  for (int i = 0; i < RowsPerThread; ++i) {
    run_phase(op, grid, slices[i], team, rows[i], first_index + i * teams, part, lane == 0,
              [](const typename Op::State& state) { return state; });
  }
}

}  // namespace aten_ops::native::cuda
