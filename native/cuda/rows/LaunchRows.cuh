#pragma once

#include <c10/cuda/CUDAGuard.h>

#include <algorithm>

#include "native/core/IntMath.h"
#include "native/core/SumOfParts.h"
#include "native/cuda/Workspace.h"
#include "native/cuda/rows/ColumnsKernel.cuh"
#include "native/cuda/rows/PackedKernel.cuh"
#include "native/cuda/rows/StagedKernel.cuh"

namespace aten_ops::native::cuda {

template <typename Op>
RowProblem describe_rows(const Rows& rows) {
  constexpr int kInputBytes = sizeof(typename Op::input_t);
  constexpr int kOutputBytes = Op::kWritesRow ? sizeof(typename Op::output_t) : 0;
  bool is_adjacent = true;
  bool is_dense = !Op::kIsBulky && rows.dims.size() == 1;
  bool is_aligned = true;
  for (int i = Op::kWritesRow ? 0 : 1; i <= Op::kInputs; ++i) {
    const int bytes = i == 0 ? kOutputBytes : kInputBytes;
    is_aligned &= reinterpret_cast<uintptr_t>(rows.data[i]) % (kPackWidth<Op> * bytes) == 0;
    is_adjacent &= rows.steps[i] == 1 || rows.length == 1;
    is_dense &= rows.dims[0].size == 1 || rows.dims[0].strides[i] == rows.length * bytes;
  }
  const RowLayout adjacent_layout = is_dense ? RowLayout::Dense : RowLayout::Adjacent;
  constexpr int kLead = Op::kWritesRow ? 0 : 1;
  const bool is_lengthwise = rows.steps[kLead] * (Op::kWritesRow ? kOutputBytes : kInputBytes) <
                             rows.dims[0].strides[kLead];
  const RowLayout strided_layout = is_lengthwise ? RowLayout::Lengthwise : RowLayout::Crosswise;
  return {.rows = rows.count(),
          .length = rows.length,
          .layout = is_adjacent ? adjacent_layout : strided_layout,
          .rows_in_line = rows.dims[0].size,
          .inputs = Op::kInputs,
          .input_bytes = kInputBytes,
          .output_bytes = kOutputBytes,
          .writes_late = Op::kWritesLate,
          .is_aligned = is_aligned,
          .has_overhead = Op::kHasOverhead};
}

template <typename Op>
auto packed_kernel_for(const RowPlan& plan) {
  constexpr int kWidth = kPackWidth<Op>;
  if (plan.strategy == RowStrategy::Packed) {
    return plan.sums_runs ? packed_rows_kernel<Op, 1> : packed_rows_kernel<Op, kWidth>;
  }
  if (plan.sums_runs) {
    return register_rows_kernel<Op, 1, kRunLength<Op>>;
  }
  // In float64, room for the longest rows leaves too few threads for the short ones.
  constexpr int kFewPacks = sizeof(typename Op::input_t) == 8 ? 2 : kSubWarpPacks;
  return plan.elements_per_block <= plan.threads_per_row * kFewPacks * kWidth
             ? register_rows_kernel<Op, kWidth, kFewPacks>
             : register_rows_kernel<Op, kWidth, kSubWarpPacks>;
}

template <typename Op>
void launch_packed(const Op& op, const Rows& rows, const RowPlan& plan, const Totals<Op>& totals) {
  PackedGrid<Op> grid{.rows = static_cast<int>(rows.count()),
                      .length = static_cast<int>(rows.length),
                      .threads_per_row = plan.threads_per_row,
                      .rows_per_block = plan.rows_per_block,
                      .data = rows.data,
                      .strides = {},
                      .totals = totals};
  std::ranges::copy(rows.dims[0].strides, grid.strides.begin());
  launch(packed_kernel_for<Op>(plan), rows.device,
         {.blocks = ceil_div(grid.rows, plan.rows_per_block),
          .threads = plan.threads,
          .shared_bytes = plan.shared_bytes,
          .overlaps_previous = true},
         op, grid);
}

// Reduces the parts into a workspace, merges them, and reads the rows again if their
// results need that.
template <typename Op, typename Kernel>
void launch_split(const Op& op, Kernel kernel, c10::Device device, const LaunchShape& shape,
                  RowGrid<Op> grid) {
  using State = typename Op::State;
  const int64_t parts = grid.parts.divisor;
  const Workspace<State> workspace(grid.rows * (parts + 1));
  grid.row_states = workspace.get();
  grid.part_states = grid.row_states + grid.rows;

  grid.phase = Phase::Reduce;
  launch(kernel, device, shape, op, grid);

  const int lanes = static_cast<int>(std::min<int64_t>(ceil_power_of_two(parts), kMaxThreads));
  const int threads = lanes > kWarpSize ? lanes : 4 * kWarpSize;
  launch(merge_parts_kernel<Op>, device,
         {.blocks = ceil_div(grid.rows, threads / lanes),
          .threads = threads,
          .overlaps_previous = true},
         op, grid, lanes);

  if constexpr (Op::kWritesLate) {
    grid.phase = Phase::Write;
    launch(kernel, device, shape, op, grid);
  }
}

template <typename Op>
auto kernel_for(const RowPlan& plan) {
  if (plan.strategy != RowStrategy::Columns && plan.strategy != RowStrategy::SplitColumns) {
    return staged_rows_kernel<Op>;
  }
  return plan.rows_per_block > plan.threads ? short_columns_kernel<Op> : columns_kernel<Op>;
}

// Runs a row operator (see core/RowOp.h) on `rows`. `name` appears in the plan log. With
// `add_parts`, the rows' terms go into a sum, a part for each block.
template <typename Op>
void launch_rows(const char* name, const Rows& rows, const Op& op, AddParts add_parts = {}) {
  const c10::cuda::CUDAGuard guard(rows.device);
  const RowProblem problem = describe_rows<Op>(rows);
  const RowPlan plan = choose_row_plan(name, problem, stream_limits(rows.device));
  const int64_t row_blocks = ceil_div(problem.rows, plan.rows_per_block);
  const Totals<Op> totals{static_cast<typename Op::opmath_t*>(
      add_parts ? add_parts(row_blocks * plan.blocks_per_row) : nullptr)};
  if constexpr (!Op::kIsBulky) {
    if (plan.strategy == RowStrategy::Registers || plan.strategy == RowStrategy::Packed) {
      launch_packed(op, rows, plan, totals);
      return;
    }
  }
  const bool merges_parts = Op::kReduces && plan.blocks_per_row > 1 && !add_parts;
  const bool is_cluster = merges_parts && plan.strategy == RowStrategy::Cluster;
  const LaunchShape shape{.blocks = row_blocks * plan.blocks_per_row,
                          .threads = plan.threads,
                          .shared_bytes = plan.shared_bytes,
                          .cluster_blocks = is_cluster ? static_cast<int>(plan.blocks_per_row) : 1,
                          .overlaps_previous = true};
  check_grid(shape);
  const RowGrid<Op> grid{
      .phase = is_cluster ? Phase::Cluster : Phase::Whole,
      .rows = static_cast<uint32_t>(problem.rows),
      .length = rows.length,
      .steps = rows.steps,
      .threads_per_row = plan.threads_per_row,
      .rows_per_block = plan.rows_per_block,
      .elements_per_block = plan.elements_per_block,
      .staged_pitch = plan.shared_bytes / plan.rows_per_block / Op::kInputs / problem.input_bytes,
      .sums_runs = plan.sums_runs,
      .parts = static_cast<uint32_t>(plan.blocks_per_row),
      .row_blocks = static_cast<uint32_t>(row_blocks),
      .part_states = nullptr,
      .row_states = nullptr,
      .totals = totals,
      .locator = BatchLocator<Op::kOperands>(rows)};
  if (merges_parts && !is_cluster) {
    launch_split(op, kernel_for<Op>(plan), rows.device, shape, grid);
  } else {
    launch(kernel_for<Op>(plan), rows.device, shape, op, grid);
  }
}

}  // namespace aten_ops::native::cuda
