#pragma once

#include <ATen/OpMathType.h>

#include "native/core/Math.h"
#include "native/core/Rows.h"

// A row operator is a functor that derives from RowOp. cpu/rows/RunRows.h and
// cuda/rows/LaunchRows.cuh run it, on the value type V of their device (see Math.h). It has:
//
//   State                               what a part of a row reduces to
//   State reduce(slice, team, rows)     of the elements that the team's slices hold
//   State merge(parts, team)            of the States of a row's parts
//   void write(slice, state, rows)      if it has a result per element, or else
//   void store(state, rows)             which one member of the team calls
//   term(state, row)                    optional, on the GPU: what any share of a row adds to a
//                                       total over all rows
//   bool reads(row)                     optional: if not, the row's elements may never be loaded.
//                                       A row that is written then becomes 0. The CPU may call
//                                       store_unread(row) in place of reduce and store.
//
// A slice is the elements that one thread holds: of one row or, on the CPU, of one row per lane.
// With j an element's index in its part of the row, and x... its value in each input:
//
//   slice.max()           of x, at least the lowest finite value. Only the CPU takes two inputs
//                         here, and adds them.
//   slice.sum(term)       of term(j, x...), which may be an array of a few terms
//   slice.sum_and_test(term, least, exceeds)
//                         that sum. Sets `exceeds` to whether the last input ever exceeds `least`.
//   slice.map(value)      writes value(j, x...) to the output
//   slice.origin          the index in the row at which the part starts
//   slice.is_whole        whether the part is the whole row
//
// The team is the threads that share a part, which on the CPU is one. team.reduce(value, combine)
// gives each of them the result. team.any(flag) tells whether a member has the flag, or one of a
// team that must make the same calls. `parts` is a thread's share of the States, with max(term) and
// sum(term) of term(state). `rows` is the row of each lane: see Row::gather and Row::scatter.
//
// An operator that sets kWritesLate to false writes the row within reduce, so that a split row is
// read once. To replace an element afterwards, it uses store on the GPU, where team.fence() and
// team.reduce() must follow the write. On the CPU it has correct_split(state, rows).
namespace aten_ops::native {

// `Output` is void if the result is one value a row.
template <typename Input, typename Output, int Inputs = 1, int PerRowInputs = 0>
struct RowOp {
  static constexpr bool kWritesRow = !std::is_void_v<Output>;
  static constexpr bool kWritesLate = kWritesRow;
  static constexpr bool kReduces = true;
  // With long code or little use, it goes without the GPU's kernels for short rows without gaps.
  static constexpr bool kIsBulky = false;
  // A thread of the GPU has much to do before or after its elements, so it should take more of
  // them.
  static constexpr bool kHasOverhead = false;
  using input_t = Input;
  using output_t = std::conditional_t<kWritesRow, Output, Input>;
  using opmath_t = at::opmath_type<Input>;
  static constexpr int kInputs = Inputs;
  static constexpr int kOperands = 1 + Inputs + PerRowInputs;
};

// For operators whose State is a plain sum.
template <typename V>
struct MergeBySum {
  using State = V;

  template <typename Parts, typename Team>
  static C10_DEVICE V merge(const Parts& parts, Team& team) {
    return team.reduce(parts.sum([](const V& part) { return part; }), Plus{});
  }
};

// An operator that only writes the row, within reduce, so that no part waits for another.
template <typename V, typename Scalar, int Inputs, int PerRowInputs>
struct RowMap : RowOp<Scalar, Scalar, Inputs, PerRowInputs>, MergeBySum<V> {
  static constexpr bool kWritesLate = false;
  static constexpr bool kReduces = false;

  C10_DEVICE void store(const V& /*state*/, const auto& /*rows*/) const {}
  void correct_split(const V& /*state*/, const auto& /*rows*/) const {}
};

template <typename Op>
concept SkipsRows = requires { &Op::reads; };

}  // namespace aten_ops::native
