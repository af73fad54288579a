#pragma once

#include "native/cuda/device/Staging.cuh"
#include "native/cuda/rows/Chunk.cuh"

namespace aten_ops::native::cuda {

// See Span.
template <typename Op>
__device__ Span<kPackWidth<Op>> make_span(const Cursor<Op>& start, int length, int phase,
                                          int boundary) {
  bool any_shifted = false;
#pragma unroll
  for (int i = 0; i < Op::kInputs; ++i) {
    any_shifted |= misalignment<kPackWidth<Op>>(start.inputs[i]) != (phase & (kPackWidth<Op> - 1));
  }
  return {length, phase, boundary, any_shifted};
}

// `staging(i)` is the Staging of input i. All are in flight before any is waited for.
template <typename Op, typename MakeStaging>
__device__ void stage_inputs(const MakeStaging& staging) {
#pragma unroll
  for (int i = 0; i < Op::kInputs; ++i) {
    staging(i).start();
  }
#pragma unroll
  for (int i = 0; i < Op::kInputs; ++i) {
    staging(i).realign();
  }
}

// A slice of adjacent elements whose packs wait in shared memory. Each thread reads only its own
// slots, so no barrier is needed: shared memory acts as a register file that needs no
// unrolling and fills asynchronously. The few edge elements are read from global memory.
template <typename Op>
class StagedSlice {
  static constexpr int kWidth = kPackWidth<Op>;
  // A warp's packs should not straddle cache lines. They start at one, if the team is large enough
  // to take the longer head in one turn.
  static constexpr int kLine = 8 * kWidth;
  // An operator that starts by waiting for its row's values would then wait again for the edges.
  static constexpr bool kHoldsEdge = !Op::kWritesLate && Op::kOperands > 1 + Op::kInputs;
  using opmath_t = typename Op::opmath_t;
  using Wide = Chunk<Op, kWidth>;
  using Slot = typename Wide::InputPack;

 public:
  int64_t origin;

  // The share of thread `lane`, of `lanes`, in `length` elements from index `start` of `row`.
  __device__ StagedSlice(const Row& row, int64_t start, int length, int lane, int lanes)
      : origin(start),
        part_(Cursor<Op>::at(row, start, unit_steps())),
        span_(make_span(part_, length,
                        Op::kWritesRow ? misalignment<kLine>(part_.output)
                                       : misalignment<kLine>(part_.inputs[0]),
                        ::min(::max(lanes, kWidth), kLine))),
        lane_(lane),
        lanes_(lanes) {
    stage_inputs<Op>([&](int i) {
      return Staging<typename Op::input_t, kWidth>{first_slot() + i * blockDim.x,
                                                   slot_step(),
                                                   part_.inputs[i] + span_.head,
                                                   span_.packs,
                                                   lane,
                                                   lanes};
    });
    if (kHoldsEdge && lane < span_.edges) {
      edge_ = Chunk<Op, 1>::load(part_.advanced(span_.edge_position(lane)));
    }
  }

  __device__ opmath_t max() const {
    opmath_t result = -kLargest<opmath_t>;
    for_each([&](int /*j*/, const auto& chunk) { result = Max{}(result, chunk.max()); });
    return result;
  }

  template <typename Term>
  __device__ opmath_t sum(const Term& term) const {
    opmath_t result = 0;
    for_each([&](int j, const auto& chunk) { result += chunk.sum(j, term); });
    return result;
  }

  template <typename Value>
  __device__ void map(const Value& value) const {
    for_each([&](int j, const auto& chunk) { chunk.map(j, value).store(part_.output + j); });
  }

 private:
  __device__ Slot* first_slot() const { return dynamic_shared_memory<Slot>() + threadIdx.x; }
  __device__ int slot_step() const { return Op::kInputs * static_cast<int>(blockDim.x); }

  template <typename Body>
  __device__ void for_each(const Body& body) const {
    // Edges go first, so that their loads overlap the copies in flight.
#pragma unroll 1
    for (int edge = lane_; edge < span_.edges; edge += lanes_) {
      const int j = span_.edge_position(edge);
      body(j, kHoldsEdge && edge == lane_ ? edge_ : Chunk<Op, 1>::load(part_.advanced(j)));
    }
    wait_for_copies();
    const Slot* slot = first_slot();
    const int end = span_.head + span_.packs * kWidth;
    const auto visit = [&](int j, const Slot* slots) {
      Wide chunk;
#pragma unroll
      for (int i = 0; i < Op::kInputs; ++i) {
        chunk.packs[i] = slots[i * blockDim.x];
      }
      body(j, chunk);
    };
    // Unrolled by hand: the compiler would divide to find the trip count.
    const int step = lanes_ * kWidth;
    int j = span_.head + lane_ * kWidth;
#pragma unroll 1
    for (; j + step < end; j += 2 * step, slot += 2 * slot_step()) {
      visit(j, slot);
      visit(j + step, slot + slot_step());
    }
    if (j < end) {
      visit(j, slot);
    }
  }

  Cursor<Op> part_;
  Span<kWidth> span_;
  int lane_;
  int lanes_;
  Chunk<Op, 1> edge_{};
};

}  // namespace aten_ops::native::cuda
