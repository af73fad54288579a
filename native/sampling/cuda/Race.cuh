#pragma once

#include <climits>

#include "native/core/Noise.h"
#include "native/cuda/device/Math.cuh"
#include "native/sampling/cuda/Crew.cuh"

// Of all entrants, the one with the largest weight over an exponential time wins, and it does so in
// proportion to its weight.
namespace aten_ops::native::cuda {

// One over such a time. Short times, by which small weights win, have all their digits.
__device__ inline float inverse_time(uint64_t seed, uint64_t index) {
  const float uniform =
      ::fmin(static_cast<float>(random_bits(seed, index) | 1) * 0x1p-64F, 1 - 0x1p-20F);
  return fast_reciprocal(fast_log1p(uniform * fast_reciprocal(1 - uniform)));
}

// The lower entrant wins a tie.
struct Race {
  float key = 0;
  int entrant = INT_MAX;

  __device__ Race operator+(const Race& other) const {
    const bool wins = (key > other.key) | ((key == other.key) & (entrant < other.entrant));
    return {wins ? key : other.key, wins ? entrant : other.entrant};
  }

  // Keys are not negative, so their bits are in order.
  __device__ Race over_warp() const {
    const uint32_t best = __reduce_max_sync(kAllLanes, __float_as_uint(key));
    return {__uint_as_float(best),
            __reduce_min_sync(kAllLanes, __float_as_uint(key) == best ? entrant : INT_MAX)};
  }
};

}  // namespace aten_ops::native::cuda
