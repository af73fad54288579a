#pragma once

#include <cooperative_groups.h>

#include <numbers>

#include "native/cuda/device/Cluster.cuh"
#include "native/sampling/cuda/SamplingPlan.h"

// What the passes of the sampling kernel share.
namespace aten_ops::native::cuda {

inline constexpr uint32_t kAllLanes = 0xffffffffU;

// The blocks that have a row. One block needs no cluster.
struct Crew {
  int blocks;
  int rank;

  // The block whose value this thread holds in reduce_crew.
  __device__ int lane() const { return static_cast<int>(threadIdx.x) % kMaxClusterBlocks; }

  // Makes each block's writes to its own shared memory visible to all. A full barrier of the
  // cluster would first wait for a fence on all of the GPU's memory.
  __device__ void sync() const {
#if __CUDA_ARCH__ >= 900
    if (blocks > 1) {
#if CUDART_VERSION >= 12080
      __syncthreads();
      asm volatile(
          "fence.release.sync_restrict::shared::cta.cluster;"
          "barrier.cluster.arrive.relaxed.aligned;"
          "barrier.cluster.wait.aligned;" ::
              : "memory");
#else
      cooperative_groups::cluster_group::sync();
#endif
      return;
    }
#endif
    __syncthreads();
  }

  // The same place in the shared memory of block `peer`.
  template <typename T>
  __device__ T* in([[maybe_unused]] int peer, T* own) const {
#if __CUDA_ARCH__ >= 900
    if (blocks > 1) {
      return cooperative_groups::cluster_group::map_shared_rank(own, peer);
    }
#endif
    return own;
  }

  // As ClusterExchange's. No other barrier of the cluster may come between the two.
  template <typename T>
  __device__ void open() const {
    if (blocks > 1) {
      ClusterExchange<T>::open();
    }
  }

  // The value of each block, by rank.
  template <typename T>
  __device__ const T* gather(const T& value) const {
    if (blocks > 1) {
      return ClusterExchange<T>::gather(value);
    }
    __shared__ T alone;
    if (threadIdx.x == 0) {
      alone = value;
    }
    __syncthreads();
    return &alone;
  }
};

template <typename T>
__device__ T exchanged(const T& value, int distance) {
  auto words = reinterpret_bits<std::array<uint32_t, sizeof(T) / 4>>(value);
#pragma unroll
  for (uint32_t& word : words) {
    word = __shfl_xor_sync(kAllLanes, word, distance);
  }
  return reinterpret_bits<T>(words);
}

// Combines a struct over the threads of a block, and gives all the same bits. `combine` commutes.
template <typename T, typename Combine>
__device__ T reduce_block(T value, const Combine& combine) {
#pragma unroll
  for (int distance = 1; distance < kWarpSize; distance *= 2) {
    value = combine(value, exchanged(value, distance));
  }
  const int warps = static_cast<int>(blockDim.x) / kWarpSize;
  __shared__ T slots[kMaxSamplingThreads / kWarpSize];
  __syncthreads();
  if (threadIdx.x % kWarpSize == 0) {
    slots[threadIdx.x / kWarpSize] = value;
  }
  __syncthreads();
  value = slots[threadIdx.x & (warps - 1)];
#pragma unroll 1
  for (int distance = 1; distance < warps; distance *= 2) {
    value = combine(value, exchanged(value, distance));
  }
  return value;
}

// The same over half a warp, whose lanes hold a value of each block.
template <typename T, typename Combine>
__device__ T reduce_crew(T value, const Combine& combine) {
#pragma unroll
  for (int distance = 1; distance < kMaxClusterBlocks; distance *= 2) {
    value = combine(value, exchanged(value, distance));
  }
  return value;
}

// exp((logit - top) / temperature), which is 1 also where both are +inf.
template <typename T>
struct Weigh {
  static constexpr bool kIsFloat = std::is_same_v<T, float>;

  T top;
  T scale;

  // Where the top is -inf, all weights are 0.
  __device__ Weigh(T given_top, T temperature)
      : top(::fmax(given_top, -kLargest<T>)),
        scale((kIsFloat ? std::numbers::log2e_v<T> : 1) / temperature) {}

  __device__ T operator()(T logit) const {
    const T exponent = ::fmin((logit - top) * scale, T(0));
    if constexpr (kIsFloat) {
      return exp2_approx(exponent);
    } else {
      return Math<T>::gradual_exp(exponent);
    }
  }
};

// Kahan's sum of finite terms, or a plain one of integers.
template <typename T>
struct RunningSum {
  T total = 0;
  T excess = 0;

  __device__ void add(T term) {
    const T corrected = term - excess;
    const T next = total + corrected;
    excess = (next - total) - corrected;
    total = next;
  }
};

}  // namespace aten_ops::native::cuda
