#pragma once

#include "native/core/RowOp.h"
#include "native/cuda/device/Team.cuh"

namespace aten_ops::native::cuda {

template <typename Op>
concept HasTotal = requires { &Op::term; };

// Where a launch that makes a total leaves each block's sum. It then stores nothing else, and has
// no use for teams: each thread adds the terms of its own slices.
template <typename Op>
struct Totals {
  typename Op::opmath_t* sums;

  __device__ bool are_wanted() const { return HasTotal<Op> && sums != nullptr; }
  __device__ int team_size(int threads_per_row) const { return are_wanted() ? 1 : threads_per_row; }
};

// What a thread does with the States of its rows.
template <typename Op>
class RowEpilogue {
 public:
  __device__ RowEpilogue(const Op& op, const Totals<Op>& totals) : op_(op), totals_(totals) {}

  template <typename Slice>
  __device__ void finish(const Slice& slice, const typename Op::State& state, const Row& row,
                         [[maybe_unused]] bool is_leader) {
    if constexpr (HasTotal<Op>) {
      if (totals_.are_wanted()) {
        total_ += op_.term(state, row);
        return;
      }
    }
    if constexpr (Op::kWritesLate) {
      op_.write(slice, state, row);
    } else if (is_leader) {
      op_.store(state, row);
    }
  }

  // All threads of the block call this last.
  __device__ void close() const {
    if (totals_.are_wanted()) {
      store_block_sum(total_, totals_.sums + blockIdx.x);
    }
  }

 private:
  const Op& op_;
  Totals<Op> totals_;
  typename Op::opmath_t total_ = 0;
};

}  // namespace aten_ops::native::cuda
