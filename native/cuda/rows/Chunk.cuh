#pragma once

#include <array>

#include "native/core/RowOp.h"
#include "native/cuda/device/Pack.cuh"
#include "native/cuda/rows/RowPlan.h"

// How the slices of a row operator (see core/RowOp.h) address, load and store its elements.
namespace aten_ops::native::cuda {

// The elements in a pack.
template <typename Op>
inline constexpr int kPackWidth =
    pack_width(sizeof(typename Op::input_t), sizeof(typename Op::output_t));

template <typename Op>
inline constexpr int kRunLength = longest_run(Op::kInputs, sizeof(typename Op::input_t));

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

  // Of the last input.
  __device__ auto max() const { return packs[Op::kInputs - 1].max(); }

  // `j` is the index of the first element, which lies `rotation` places into the packs. The tree
  // pairs elements half a pack apart, then a quarter, so its bits do not depend on the rotation.
  template <int First = 0, int Distance = 1, typename Term>
  __device__ auto sum(int j, const Term& term, int rotation = 0) const {
    if constexpr (Distance == Width) {
      return apply(term, j + ((First - rotation) & (Width - 1)), First);
    } else {
      return UnfusedPlus{}(sum<First, 2 * Distance>(j, term, rotation),
                           sum<First + Distance, 2 * Distance>(j, term, rotation));
    }
  }

  template <typename Value>
  __device__ OutputPack map(int j, const Value& value) const {
    return OutputPack::generate([&](int i) { return apply(value, j + i, i); });
  }

 private:
  template <typename Function>
  __device__ auto apply(const Function& function, int j, int i) const {
    static_assert(Op::kInputs <= 2);
    if constexpr (Op::kInputs == 1) {
      return function(j, packs[0][i]);
    } else {
      return function(j, packs[0][i], packs[1][i]);
    }
  }
};

}  // namespace aten_ops::native::cuda
