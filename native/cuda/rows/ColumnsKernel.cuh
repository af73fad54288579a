#pragma once

#include "native/cuda/rows/Parts.cuh"
#include "native/cuda/rows/RegisterSlice.cuh"

namespace aten_ops::native::cuda {

// Columns and SplitColumns: adjacent threads take adjacent rows, which coalesces when the rows run
// along an outer dimension. Loads are one element wide, so any strides will do; a thread issues
// all of its loads before it uses one.
template <typename Op>
__global__ void __launch_bounds__(kMaxThreads)
    columns_kernel(const Op op, const __grid_constant__ RowGrid<Op> grid) {
  const int lanes = grid.threads_per_row;
  const int lane = static_cast<int>(threadIdx.x) >> (__ffs(grid.rows_per_block) - 1);
  const auto position = grid.row_blocks.divmod(grid.block());
  const uint32_t index =
      position.mod * grid.rows_per_block + (threadIdx.x & (grid.rows_per_block - 1));
  const uint32_t part = position.div;

  const Row row = grid.row(index);
  RegisterSlice<Op, 1, column_capacity(Op::kInputs, sizeof(typename Op::input_t))> slice;
  slice.origin = grid.part_start(part);
  slice.is_whole = grid.parts.divisor == 1;
  grid.await_input();
  slice.load(Cursor<Op>::at(row, slice.origin, grid.steps), grid.steps, lane, lanes,
             count_below(grid.part_length(index, part), lane, lanes));
  ColumnTeam team(grid.totals.team_size(lanes), grid.rows_per_block);
  run_phase(op, grid, slice, team, row, index, part, lane == 0,
            [](const typename Op::State& state) { return state; });
}

template <int Capacity, typename Op>
__device__ void process_short_columns(const Op& op, const RowGrid<Op>& grid) {
  const uint32_t first_index = blockIdx.x * grid.rows_per_block + threadIdx.x;
  std::array<Row, kShortRowsPerThread> rows;
  std::array<RegisterSlice<Op, 1, Capacity>, kShortRowsPerThread> slices;
#pragma unroll
  for (int i = 0; i < kShortRowsPerThread; ++i) {
    rows[i] = grid.row(first_index + i * kColumnThreads);
    slices[i].load(Cursor<Op>::at(rows[i], 0, grid.steps), grid.steps, 0, 1,
                   static_cast<int>(grid.length));
  }
  const WarpTeam alone{1};
  RowEpilogue<Op> epilogue(op, grid.totals);
#pragma unroll
  for (int i = 0; i < kShortRowsPerThread; ++i) {
    if (first_index + i * kColumnThreads < grid.rows) {
      epilogue.finish(slices[i], op.reduce(slices[i], alone, rows[i]), rows[i], true);
    }
  }
  epilogue.close();
}

// Columns, for rows so short that a thread needs several to have enough loads in flight.
template <typename Op>
__global__ void __launch_bounds__(kColumnThreads)
    short_columns_kernel(const Op op, const __grid_constant__ RowGrid<Op> grid) {
  constexpr int kCapacity =
      column_capacity(Op::kInputs, sizeof(typename Op::input_t)) / kShortRowsPerThread;
  grid.await_input();
  if (grid.length <= 2) {
    process_short_columns<2>(op, grid);
  } else {
    process_short_columns<kCapacity>(op, grid);
  }
}

}  // namespace aten_ops::native::cuda
