#pragma once

#include "native/core/CompensatedSum.h"
#include "native/cuda/Launch.cuh"
#include "native/cuda/device/Overlap.cuh"
#include "native/cuda/rows/Chunk.cuh"
#include "native/cuda/rows/Epilogue.cuh"

// Rows that several blocks share: each block reduces one part, and the parts are merged.
namespace aten_ops::native::cuda {

// One thread's share of the States of a row's parts.
template <typename State, typename opmath_t>
struct Parts {
  const State* states;
  int count;
  int lane;
  int lanes;

  template <typename Term>
  __device__ opmath_t max(const Term& term) const {
    opmath_t result = -kLargest<opmath_t>;
    for (int i = lane; i < count; i += lanes) {
      result = Max{}(result, term(states[i]));
    }
    return result;
  }

  template <typename Term>
  __device__ auto sum(const Term& term) const {
    using Sum = CompensatedSum<opmath_t>;
    auto sums = componentwise([](opmath_t /*any*/) { return Sum(); }, decltype(term(*states)){});
    const auto add = [](Sum sum, opmath_t each) {
      sum.add(each);
      return sum;
    };
    for (int i = lane; i < count; i += lanes) {
      sums = componentwise(add, sums, term(states[i]));
    }
    return componentwise([](const Sum& sum) { return sum.total; }, sums);
  }
};

template <typename Op>
using PartsOf = Parts<typename Op::State, typename Op::opmath_t>;

enum class Phase : uint8_t {
  Whole,    // a block holds whole rows, or parts that it adds to a total
  Cluster,  // a cluster does
  Reduce,   // first launch of a split: leave each part's State in the workspace
  Write,    // last launch of a split: write from each row's merged State
};

// What the Staged, Columns and merge kernels know of their launch.
template <typename Op>
struct RowGrid {
  using Divider = at::cuda::detail::IntDivider<uint32_t>;

  Phase phase;
  uint32_t rows;
  int64_t length;
  PerOperand<int64_t> steps;
  int threads_per_row;
  int rows_per_block;
  int elements_per_block;
  int staged_pitch;  // the elements that a team has for each input in shared memory
  bool sums_runs;    // see RowPlan
  Divider parts;
  Divider row_blocks;
  typename Op::State* part_states;  // [row][part]
  typename Op::State* row_states;
  Totals<Op> totals;
  BatchLocator<Op::kOperands> locator;

  // Comes before any access to memory. Only the last launch of a split may read its input early,
  // since the first has already waited for it.
  __device__ void await_input() const {
    if (phase != Phase::Write) {
      wait_for_previous_kernel();
    }
    if (phase == Phase::Reduce || totals.are_wanted()) {
      let_next_kernel_start();
    }
  }

  // The last launch runs backwards: what the first one read last is still in L2.
  __device__ uint32_t block() const {
    return phase == Phase::Write ? gridDim.x - 1 - blockIdx.x : blockIdx.x;
  }

  // Threads past the last row get that row, hold none of it, and only keep the others company.
  __device__ Row row(uint32_t index) const { return {locator.locate(::min(index, rows - 1))}; }

  __device__ int64_t part_start(uint32_t part) const { return int64_t{part} * elements_per_block; }

  __device__ int part_length(uint32_t index, uint32_t part) const {
    const int64_t rest = length - part_start(part);
    return index < rows && rest > 0 ? at_most(rest, elements_per_block) : 0;
  }

  __device__ typename Op::State* states_of(uint32_t index) const {
    return part_states + int64_t{index} * parts.divisor;
  }
};

// Takes a thread's slice of row `index` through the launch's phase. `widen` turns the State of the
// team into that of the row.
template <typename Op, typename Slice, typename Team, typename Widen>
__device__ void run_phase(const Op& op, const RowGrid<Op>& grid, Slice& slice, Team& team,
                          const Row& row, uint32_t index, uint32_t part, bool is_first_lane,
                          const Widen& widen) {
  const bool is_leader = is_first_lane && index < grid.rows;
  typename Op::State state;
  if (Op::kWritesLate && grid.phase == Phase::Write) {
    wait_for_previous_kernel();
    state = grid.row_states[::min(index, grid.rows - 1)];
  } else {
    state = widen(op.reduce(slice, team, row));
  }
  if (grid.phase != Phase::Reduce) {
    RowEpilogue<Op> epilogue(op, grid.totals);
    epilogue.finish(slice, state, row, is_leader && part == 0);
    epilogue.close();
  } else if (is_leader) {
    grid.states_of(index)[part] = state;
  }
}

template <typename Op>
__global__ void __launch_bounds__(kMaxThreads)
    merge_parts_kernel(const Op op, const __grid_constant__ RowGrid<Op> grid, const int lanes) {
  const int lane = static_cast<int>(threadIdx.x) & (lanes - 1);
  const uint32_t index = blockIdx.x * (blockDim.x / lanes) + threadIdx.x / lanes;
  const int count = index < grid.rows ? static_cast<int>(grid.parts.divisor) : 0;
  let_next_kernel_start();
  wait_for_previous_kernel();
  RowTeam team(lanes, 1);
  const auto state = op.merge(PartsOf<Op>{grid.states_of(index), count, lane, lanes}, team);
  if (lane == 0 && index < grid.rows) {
    if constexpr (Op::kWritesLate) {
      grid.row_states[index] = state;
    } else {
      op.store(state, grid.row(index));
    }
  }
}

}  // namespace aten_ops::native::cuda
