#pragma once

#include "native/chain/Direct.h"
#include "native/cuda/LineTeam.cuh"
#include "native/cuda/device/Overlap.cuh"
#include "native/cuda/device/Staging.cuh"

// A direct step of sums over a large matrix as a plain product, in a quarter of the instructions. A
// block has 32 states of a track, and redoes those whose sums are not certified.
namespace aten_ops::native::cuda {

using DenseSteps = chain::DirectSteps<Weight<0>, chain::DenseArcs<Weight<0>>>;

// Their factors fit the shared memory of every supported GPU.
inline constexpr int64_t kMaxPlainStates = 8192;

static __global__ void __launch_bounds__(kMaxLineThreads)
    plain_step_kernel(const DenseSteps steps) {
  using T = Weight<0>;
  constexpr int kWarps = kMaxLineThreads / kWarpSize;
  __shared__ double parts[kWarps][kWarpSize];
  overlap_with_neighbours();
  const auto states = static_cast<int>(steps.chains.states);
  const int blocks = (states + kWarpSize - 1) / kWarpSize;
  const auto route = chain::Route<T>::of(steps.chains, steps.messages, blockIdx.x / blocks);
  const int64_t position = steps.positions.begin;
  const int first = static_cast<int>(blockIdx.x % blocks) * kWarpSize;
  const int lane = static_cast<int>(threadIdx.x) % kWarpSize;
  const int warp = static_cast<int>(threadIdx.x) / kWarpSize;
  const chain::Store<T> emissions = route.emissions(position);
  const chain::Store<T> next = route.messages(position);
  if (position <= route.begin || position >= route.end) {
    if (position == route.begin && position < route.end && warp == 0 && first + lane < states) {
      next.set(first + lane, emissions[first + lane]);
    }
    return;
  }

  const chain::Store<T> previous = route.messages(position - 1);
  double* const factors = dynamic_shared_memory<double>();
  LineTeam block(kMaxLineThreads);
  const double top = block.max(states, [&](int64_t i) { return previous[i].exponent; });
  block.for_each(states, [&](int64_t i) { factors[i] = previous[i].factor(top).value(); });
  __syncthreads();

  const int64_t t = steps.step_before(route, position);
  steps.arcs.visit(route.b, t, route.is_backward, [&](const auto& fan) {
    const auto sum_from = [&](int state, int begin, int stride) {
      const auto* score = fan(begin).scores + state * fan(0).stride;
      const int64_t distance = fan(stride).scores - fan(0).scores;
      double sum = 0;
#pragma unroll 4
      for (int k = begin; k < states; k += stride, score += distance) {
        using Scalar = std::remove_cvref_t<decltype(*score)>;
        const Scalar plain = *score < chain::kLargestPlainScore ? *score : kNaN<Scalar>;
        sum += factors[k] * polynomial_exp<0>(double{plain});
      }
      return sum;
    };
    // The lanes lie along memory.
    const bool lanes_share = steps.arcs.are_adjacent(route.is_backward);
    if (!lanes_share) {
      parts[warp][lane] = sum_from(::min(first + lane, states - 1), warp, kWarps);
      __syncthreads();
    }
    LineTeam lanes(kWarpSize);
    for (int state = first + warp; state < ::min(first + kWarpSize, states); state += kWarps) {
      const double own = lanes_share     ? sum_from(state, lane, kWarpSize)
                         : lane < kWarps ? parts[lane][state - first]
                                         : 0;
      T sum{{{lanes.reduce(own, Plus{})}}, top};
      if (!(sum.mantissa.value() >= chain::kLeastPlainSum)) {
        sum = T::add(lanes, states, [&](int64_t k) { return through(fan(k), previous, state); });
      }
      if (lane == 0) {
        next.set(state, (sum * emissions[state]).normalised());
      }
    }
  });
}

inline void launch_plain_step(c10::Device device, const DenseSteps& steps) {
  const chain::Chains& chains = steps.chains;
  launch(
      plain_step_kernel, device,
      {.blocks = steps.messages.directions * chains.sequences * ceil_div(chains.states, kWarpSize),
       .threads = kMaxLineThreads,
       .shared_bytes = static_cast<int>(chains.states * sizeof(double)),
       .overlaps_previous = true},
      steps);
}

}  // namespace aten_ops::native::cuda
