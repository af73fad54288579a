#pragma once

#include "native/alignment/Lattice.h"
#include "native/alignment/Recursion.h"
#include "native/alignment/SweepPlan.h"
#include "native/cuda/Launch.cuh"
#include "native/cuda/device/Overlap.cuh"
#include "native/cuda/device/Staging.cuh"

// A recursion along a lattice, with a thread for each cell and its states in registers. Cells and
// steps count in the track's own direction. A Track has:
//
//   Topology, Value
//   skips                         see Lattices::skips
//   fetch(step)                   for each step in turn, starts to load the moves of a live cell
//   decode(fetched)               gives those Moves
//   see(step, taken, passed)      may note what the step chooses
//   keep(boundary, states)        may store them
//   finish(boundary, states)      sees the last of a launch
//   kept(boundary)                the states of a live cell, at the start of a period
namespace aten_ops::native::cuda {

// Some adjacent steps or boundaries.
struct Interval {
  int first;
  int count;

  __device__ bool contains(int index) const {
    return static_cast<unsigned>(index - first) < static_cast<unsigned>(count);
  }
};

template <typename Track>
using StatesOf = std::array<typename Track::Value, Track::Topology::kStates>;

template <typename Track>
__device__ StatesOf<Track> states_at(const Track& track, const alignment::Lattice& lattice,
                                     int boundary, int cell) {
  using Value = typename Track::Value;
  const bool is_live = lattice.is_live(boundary, cell);
  if (is_live && boundary > 0) {
    return track.kept(boundary);
  }
  StatesOf<Track> states;
  states.fill(is_live ? Value::one() : Value::zero());
  return states;
}

// What a sweep takes at the start of dynamic shared memory.
template <typename Value>
constexpr int sweep_bytes(int block_threads) {
  return 2 * (block_threads + 1) * static_cast<int>(sizeof(Value));
}

// The first `threads` of a block call this together. They are whole warps.
template <typename Track>
__device__ void sweep(Track& track, StatesOf<Track>& states, int begin, int end, int threads) {
  using Value = typename Track::Value;
  // Moves are loaded this many steps before their use, which outlasts a miss in L2.
  constexpr int kAhead = sizeof(Value) > 8 ? 4 : 8;
  // Two buffers in turn let one barrier serve a step.
  Value* const own = dynamic_shared_memory<Value>() + threadIdx.x;
  const std::array passed{own, own + blockDim.x + 1};
  if (threadIdx.x == 0) {
    passed[0][0] = passed[1][0] = Value::zero();
  }
  std::array<decltype(track.fetch(0)), kAhead> ahead;
#pragma unroll
  for (int i = 0; i < kAhead; ++i) {
    ahead[i] = track.fetch(begin + i);
  }
  for (int first = begin; first < end; first += kAhead) {
    first &= -kAhead;  // which changes nothing, but tells the compiler
    const auto fetched = ahead;
#pragma unroll
    for (int i = 0; i < kAhead; ++i) {
      ahead[i] = track.fetch(first + kAhead + i);
    }
#pragma unroll
    for (int i = 0; i < kAhead; ++i) {
      if (first + i == end) {
        return;
      }
      const alignment::Moves<Value> taken = take(states, track.decode(fetched[i]));
      passed[i % 2][1] = taken.label;
      __barrier_sync_count(1, threads);
      const Value incoming = passed[i % 2][0];
      track.see(first + i, taken, incoming);
      states = Track::Topology::advance(taken, incoming, track.skips);
      if (i == kAhead - 1) {
        for (Value& state : states) {
          state = state.normalised();
        }
      }
      track.keep(first + i + 1, states);
    }
  }
}

// One launch of the sweeps of all tracks. See SweepPlan.
struct SweepLaunch {
  alignment::SweepPlan plan;
  int begin;
  int end;

  __device__ unsigned track() const { return blockIdx.x / plan.tiles; }

  // make_track(cell, is_own) gives a thread's Track. It keeps nothing of a cell that is not its
  // own.
  template <typename MakeTrack>
  __device__ void run(const alignment::Lattice& lattice, const MakeTrack& make_track) const {
    const int origin = static_cast<int>(blockIdx.x % plan.tiles) * (plan.threads - plan.period);
    const int first_own = origin == 0 ? 0 : origin + plan.period;
    const int stop = ::min(end, lattice.steps);
    const int cells = ::min(plan.threads, lattice.live(stop).last + 1 - origin);
    const int threads = (cells + kWarpSize - 1) / kWarpSize * kWarpSize;
    if (!lattice.has_paths() || (begin > 0 && begin >= stop) || first_own >= origin + cells ||
        origin + cells <= lattice.live(begin).first || static_cast<int>(threadIdx.x) >= threads) {
      return;
    }
    const int cell = origin + static_cast<int>(threadIdx.x);
    auto own = make_track(cell, cell >= first_own);
    auto states = states_at(own, lattice, begin, cell);
    if (begin == 0) {
      own.keep(0, states);
    }
    sweep(own, states, begin, stop, threads);
    own.finish(stop, states);
  }
};

// The kernel takes a SweepLaunch, and then `arguments`.
template <typename Value, typename Kernel, typename... Arguments>
void launch_sweeps(Kernel kernel, c10::Device device, const alignment::SweepProblem& problem,
                   const alignment::SweepPlan& plan, const Arguments&... arguments) {
  int begin = 0;
  do {
    const int end = plan.tiles > 1 ? begin + plan.period : problem.steps;
    launch(kernel, device,
           {.blocks = problem.tracks * plan.tiles,
            .threads = plan.threads,
            .shared_bytes = sweep_bytes<Value>(plan.threads),
            .overlaps_previous = true},
           SweepLaunch{plan, begin, end}, arguments...);
    begin = end;
  } while (begin < problem.steps);
}

}  // namespace aten_ops::native::cuda
