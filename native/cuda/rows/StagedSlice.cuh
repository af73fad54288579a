#pragma once

#include "native/cuda/device/Staging.cuh"
#include "native/cuda/rows/Chunk.cuh"
#include "native/cuda/rows/RegisterSlice.cuh"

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

// A slice of a part that waits in shared memory, which acts as a register file that needs no
// unrolling and fills asynchronously. The packs there line up with those of the output. Sums go by
// the elements' indices instead, so that their bits do not depend on where the row lies.
template <typename Op>
class StagedSlice {
  static constexpr int kWidth = kPackWidth<Op>;
  // A warp's packs should not straddle cache lines. They start at one, if the team is large enough
  // to take the longer head in one turn.
  static constexpr int kLine = kLinePacks * kWidth;
  using input_t = typename Op::input_t;
  using opmath_t = typename Op::opmath_t;
  using Wide = Chunk<Op, kWidth>;
  using Slot = typename Wide::InputPack;

 public:
  static constexpr bool kSpansWarps = true;

  int64_t origin;
  bool is_whole;

  // The share of thread `lane` in `length` elements from index `start` of `row`. Unless they
  // are read, their values are whatever shared memory holds.
  template <typename Grid>
  __device__ StagedSlice(const Grid& grid, const Row& row, int64_t start, int length, int lane,
                         bool is_read)
      : StagedSlice(grid, Cursor<Op>::at(row, start, unit_steps()), length, lane, is_read) {
    origin = start;
  }

  __device__ opmath_t max() const {
    opmath_t result = -kLargest<opmath_t>;
    for_each_by_index([&](int /*j*/, const auto& chunk, int /*rotation*/) {
      result = Max{}(result, chunk.max());
    });
    return result;
  }

  template <typename Term>
  __device__ auto sum_and_test(const Term& term, opmath_t least, bool& exceeds) const {
    exceeds = max() > least;
    return sum(term);
  }

  template <typename Term>
  __device__ auto sum(const Term& term) const {
    decltype(Wide().sum(0, term)) result{};
    for_each_by_index([&](int j, const auto& chunk, int rotation) {
      result = UnfusedPlus{}(result, chunk.sum(j, term, rotation));
    });
    return result;
  }

  // In place of the elements, after max(). The terms of a part would not be those of its row.
  template <typename Term>
    requires kKeepsTerms<Op>
  __device__ opmath_t sum_and_keep(const Term& term) {
    if (!is_whole) {
      return sum(term);
    }
    meet_readers();
    map_to(staged(0), term);
    meet_readers();
    has_kept_ = true;
    return sum([](int /*j*/, opmath_t kept) { return kept; });
  }

  __device__ bool has_kept() const
    requires kKeepsTerms<Op>
  {
    return has_kept_;
  }

  __device__ void scale_kept(opmath_t factor) const {
    map([=](int /*j*/, opmath_t kept) { return kept * factor; });
  }

  template <typename Value>
  __device__ void map(const Value& value) const {
    wait_for_copies();
    map_to(output_, value);
  }

 private:
  template <typename Grid>
  __device__ StagedSlice(const Grid& grid, const Cursor<Op>& part, int length, int lane,
                         bool is_read)
      : is_whole(grid.parts.divisor == 1),
        output_(part.output),
        span_(make_span(part, length, phase_of(part), boundary_for(grid.threads_per_row))),
        lane_(lane),
        lanes_(grid.threads_per_row),
        sums_runs_(grid.sums_runs),
        input_pitch_(grid.rows_per_block * grid.staged_pitch) {
    const int team = static_cast<int>(threadIdx.x) >> (__ffs(lanes_) - 1);
    first_ = team * grid.staged_pitch + (-span_.head & (boundary_for(lanes_) - 1));
    if (!is_read) {
      return;
    }
    stage_inputs<Op>([&](int i) {
      return Staging<input_t, kWidth>{reinterpret_cast<Slot*>(staged(i) + span_.head),
                                      part.inputs[i] + span_.head, span_.packs, lane, lanes_};
    });
    // The edges come last, as a misaligned copy runs into their place.
    for_each_edge([&](int j) {
#pragma unroll
      for (int i = 0; i < Op::kInputs; ++i) {
        if constexpr (sizeof(input_t) >= 4) {
          copy_async(shared_address(staged(i) + j), part.inputs[i] + j);
        } else {
          Pack<input_t, 1>::load(part.inputs[i] + j).store(staged(i) + j);
        }
      }
    });
  }

  static __device__ int phase_of(const Cursor<Op>& part) {
    return Op::kWritesRow ? misalignment<kLine>(part.output) : misalignment<kLine>(part.inputs[0]);
  }

  static __device__ int boundary_for(int lanes) { return ::min(::max(lanes, kWidth), kLine); }

  // By index, a thread reads what others have written.
  __device__ void meet_readers() const {
    if (span_.head != 0 || sums_runs_) {
      sync_team(lanes_);
    }
  }

  // The first call of max or sum, which the whole team makes together, waits for the copies.
  __device__ void await_part() const {
    if (!has_arrived_) {
      wait_for_copies();
      meet_readers();
    }
    has_arrived_ = true;
  }

  // Of the elements that this thread has copied itself, which need no barrier.
  template <typename Value>
  __device__ void map_to(typename Op::output_t* target, const Value& value) const {
    const auto store = [&](int j, const auto& chunk) { chunk.map(j, value).store(target + j); };
    for_each_edge([&](int j) { store(j, chunk_at<1>(j)); });
    for_each_pack(span_.head, span_.head + span_.packs * kWidth, store);
  }

  // The part's first element in input i.
  __device__ input_t* staged(int i) const {
    return dynamic_shared_memory<input_t>() + first_ + i * input_pitch_;
  }

  template <int Width>
  __device__ Chunk<Op, Width> chunk_at(int j) const {
    Chunk<Op, Width> chunk;
#pragma unroll
    for (int i = 0; i < Op::kInputs; ++i) {
      chunk.packs[i] = Pack<input_t, Width>::load(staged(i) + j);
    }
    return chunk;
  }

  template <typename Body>
  __device__ void for_each_edge(const Body& body) const {
#pragma unroll 1
    for (int edge = lane_; edge < span_.edges; edge += lanes_) {
      body(span_.edge_position(edge));
    }
  }

  // Unrolled by hand: the compiler would divide to find the trip count.
  template <typename Body>
  __device__ void for_each_pack(int begin, int end, const Body& body) const {
    const int step = lanes_ * kWidth;
    int j = begin + lane_ * kWidth;
#pragma unroll 1
    for (; j + step < end; j += 2 * step) {
      body(j, chunk_at<kWidth>(j));
      body(j + step, chunk_at<kWidth>(j + step));
    }
    if (j < end) {
      body(j, chunk_at<kWidth>(j));
    }
  }

  // Calls body(j, chunk, rotation), in the order of the kernels that hold a short row in registers.
  template <typename Body>
  __device__ void for_each_by_index(const Body& body) const {
    const int length = span_.edges + span_.packs * kWidth;
    await_part();
    const int packed = sums_runs_ ? 0 : length & -kWidth;
    const int shift = -span_.head & (kWidth - 1);
    if (shift == 0) {
      for_each_pack(0, packed, [&](int j, const Wide& chunk) { body(j, chunk, 0); });
    } else {
#pragma unroll 1
      for (int j = lane_ * kWidth; j < packed; j += lanes_ * kWidth) {
        Wide chunk;
#pragma unroll
        for (int i = 0; i < Op::kInputs; ++i) {
          const auto* slots = reinterpret_cast<const Slot*>(staged(i) + j - shift);
          chunk.packs[i] = straddle_rotated(slots[0], slots[1], shift);
        }
        body(j, chunk, shift);
      }
    }
    const ShortShare run = ShortShare::of<1>(length, lane_, lanes_);
    const int end = sums_runs_ ? run.first + run.count : length;
#pragma unroll 1
    for (int j = sums_runs_ ? run.first : packed + lane_; j < end; j += sums_runs_ ? 1 : lanes_) {
      body(j, chunk_at<1>(j), 0);
    }
  }

  typename Op::output_t* output_;
  Span<kWidth> span_;
  int lane_;
  int lanes_;
  bool sums_runs_;
  int input_pitch_;
  int first_;
  mutable bool has_arrived_ = false;
  bool has_kept_ = false;
};

}  // namespace aten_ops::native::cuda
