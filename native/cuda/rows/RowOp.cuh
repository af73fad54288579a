#pragma once

#include <array>

#include "native/Rows.h"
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

  __device__ Cursor advanced(int64_t distance) const { return advanced(distance, {1, 1, 1, 1}); }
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

template <typename Op, typename Slice>
__device__ void finish_row(const Op& op, const Slice& slice, const typename Op::State& state,
                           const Row& row, [[maybe_unused]] bool is_leader) {
  if constexpr (Op::kWritesRow) {
    op.write(slice, state, row);
  } else if (is_leader) {
    op.store(state, row);
  }
}

}  // namespace aten_ops::native::cuda
