#pragma once

#include <array>

#include "native/core/Rows.h"
#include "native/cuda/device/Pack.cuh"
#include "native/cuda/device/Team.cuh"
#include "native/cuda/rows/RowPlan.h"

// A row operator is a functor that derives from RowOp and has:
//
//   State                              what a part of a row reduces to
//   State reduce(slice, team, row)     of the elements that the team's slices hold
//   static State merge(parts, team)    of the States of a row's parts
//   void write(slice, state, row)      if it has a result per element, or else
//   void store(state, row)             which one thread calls
//   term(state, row)                   optional: what any share of a row adds to a total
//
// An operator that sets kWritesLate to false writes the row within reduce, so that a split row is
// read once. What it writes before team.fence() and team.reduce(), store() may replace.
//
// A slice is the elements of a row that one thread holds. With j an element's index in the block's
// part of the row, and x... its value in each input:
//
//   slice.max()           of the first input, ignoring NaN; at least the lowest finite value
//   slice.sum(term)       of term(j, x...)
//   slice.map(value)      writes value(j, x...) to the output
//   slice.origin          the index in the row at which the part starts
namespace aten_ops::native::cuda {

// `Output` is void if the result is one value a row.
template <typename Input, typename Output, int Inputs = 1, int PerRowInputs = 0>
struct RowOp {
  static constexpr bool kWritesRow = !std::is_void_v<Output>;
  static constexpr bool kWritesLate = kWritesRow;
  using input_t = Input;
  using output_t = std::conditional_t<kWritesRow, Output, Input>;
  using opmath_t = Opmath<Input>;
  static constexpr int kInputs = Inputs;
  static constexpr int kOperands = 1 + Inputs + PerRowInputs;
  static constexpr int kWidth = pack_width(sizeof(input_t), sizeof(output_t));
};

// For operators whose State is a plain sum.
template <typename T>
struct MergeBySum {
  using State = T;

  template <typename Parts, typename Team>
  static __device__ T merge(const Parts& parts, Team& team) {
    return team.reduce(parts.sum([](T part) { return part; }), Plus{});
  }
};

__device__ inline PerOperand<int64_t> unit_steps() {
  return {1, 1, 1, 1, 1};
}

// The same position in the output and in each input.
template <typename Op>
struct Cursor {
  typename Op::output_t* output;
  std::array<const typename Op::input_t*, Op::kInputs> inputs;

  static __device__ Cursor at(const Row& row, int64_t index, const PerOperand<int64_t>& steps) {
    Cursor cursor{row.operand<typename Op::output_t>(0), {}};
#pragma unroll
    for (int i = 0; i < Op::kInputs; ++i) {
      cursor.inputs[i] = row.operand<const typename Op::input_t>(1 + i);
    }
    return cursor.advanced(index, steps);
  }

  __device__ Cursor advanced(int64_t distance, const PerOperand<int64_t>& steps) const {
    Cursor cursor = *this;
    if constexpr (Op::kWritesRow) {
      cursor.output += distance * steps[0];
    }
#pragma unroll
    for (int i = 0; i < Op::kInputs; ++i) {
      cursor.inputs[i] += distance * steps[1 + i];
    }
    return cursor;
  }

  __device__ Cursor advanced(int64_t distance) const { return advanced(distance, unit_steps()); }

  // `row`, with its elements here.
  __device__ Row in_place_of(Row row) const {
    if constexpr (Op::kWritesRow) {
      row.data[0] = reinterpret_cast<char*>(output);
    }
#pragma unroll
    for (int i = 0; i < Op::kInputs; ++i) {
      row.data[1 + i] = reinterpret_cast<char*>(const_cast<typename Op::input_t*>(inputs[i]));
    }
    return row;
  }
};

// `Width` adjacent elements of each input.
template <typename Op, int Width>
struct Chunk {
  using InputPack = Pack<typename Op::input_t, Width>;
  using OutputPack = Pack<typename Op::output_t, Width>;

  std::array<InputPack, Op::kInputs> packs;

  static __device__ Chunk load(const Cursor<Op>& cursor) {
    Chunk chunk;
#pragma unroll
    for (int i = 0; i < Op::kInputs; ++i) {
      chunk.packs[i] = InputPack::load(cursor.inputs[i]);
    }
    return chunk;
  }

  __device__ auto max() const { return packs[0].max(); }

  // `j` is the index of the first element.
  template <typename Term>
  __device__ auto sum(int j, const Term& term) const {
    return fold_tree<Width>([&](int i) { return apply(term, j, i); }, Plus{});
  }

  template <typename Value>
  __device__ OutputPack map(int j, const Value& value) const {
    return OutputPack::generate([&](int i) { return apply(value, j, i); });
  }

 private:
  template <typename Function>
  __device__ auto apply(const Function& function, int j, int i) const {
    static_assert(Op::kInputs <= 2);
    if constexpr (Op::kInputs == 1) {
      return function(j + i, packs[0][i]);
    } else {
      return function(j + i, packs[0][i], packs[1][i]);
    }
  }
};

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
class Finisher {
 public:
  __device__ Finisher(const Op& op, const Totals<Op>& totals) : op_(op), totals_(totals) {}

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
