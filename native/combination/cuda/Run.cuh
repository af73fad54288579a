#pragma once

#include "native/combination/cuda/CombinationPlan.h"
#include "native/core/Arithmetic.h"
#include "native/cuda/device/Pack.cuh"

namespace aten_ops::native::cuda {

inline constexpr int kCombinationThreads = kCombinationWarps * kWarpSize;

// Calls body(0), body(1), ... below both `Capacity` and `count`, with constant arguments.
template <int Capacity, typename Body>
__device__ void unrolled(int count, const Body& body) {
#pragma unroll
  for (int i = 0; i < Capacity; ++i) {
    if (i < count) {
      body(i);
    }
  }
}

template <int Count, typename Body>
__device__ void unrolled(const Body& body) {
  unrolled<Count>(Count, body);
}

// This warp's T in shared memory. Complex numbers have constructors, so it is declared as bytes.
template <typename T>
__device__ T& own_shared() {
  alignas(T) __shared__ char storage[kCombinationWarps][sizeof(T)];
  return *reinterpret_cast<T*>(storage[threadIdx.x / kWarpSize]);
}

// A thread's share of a run of one slice: one pack, or single elements a warp apart.
template <typename scalar_t, Access Way>
struct Run {
  static constexpr int kPositions = lane_positions(Way, sizeof(scalar_t));
  static constexpr int kLength = kPositions * kWarpSize;
  static constexpr int kWidth = Way == Access::Packed ? kPositions : 1;
  static constexpr int kPacks = kPositions / kWidth;
  using Packed = Pack<scalar_t, kWidth>;

  std::array<Packed, kPacks> packs;

  // Where a pack starts in the run.
  static __device__ int position(int pack) {
    return (pack * kWarpSize + static_cast<int>(threadIdx.x) % kWarpSize) * kWidth;
  }

  __device__ SumOf<scalar_t> operator[](int i) const {
    return static_cast<SumOf<scalar_t>>(packs[i / kWidth][i % kWidth]);
  }
};

}  // namespace aten_ops::native::cuda
