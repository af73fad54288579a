#pragma once

#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>

#include <array>

#include "native/cuda/device/Staging.cuh"
#include "native/sampling/cuda/SamplingPlan.h"

namespace aten_ops::native::cuda {

inline constexpr uint32_t kAllLanes = 0xffffffffU;

// All lanes get the same bits, if `combine` commutes.
template <typename T, typename Combine>
__device__ T reduce_warp(T value, Combine combine) {
  namespace cg = cooperative_groups;
  return cg::reduce(cg::tiled_partition<kWarpSize>(cg::this_thread_block()), value,
                    std::move(combine));
}

// The sum over the lanes up to this one. Cooperative groups would read two more slow registers.
template <typename T>
__device__ T scan_warp(T value) {
#pragma unroll
  for (unsigned distance = 1; distance < kWarpSize; distance *= 2) {
    const T before = __shfl_up_sync(kAllLanes, value, distance);
    value += threadIdx.x % kWarpSize >= distance ? before : 0;
  }
  return value;
}

// The blocks that have a row. One block needs no cluster. They meet in one step: each warp posts a
// record, and the first warp of each block, its leader, reads them all.
class Crew {
 public:
  static constexpr int kMostWarps = kMaxSamplingThreads / kWarpSize;
  static constexpr int kRecordsPerLane = kMaxClusterBlocks * kMostWarps / kWarpSize;

  const int blocks;
  const int rank;

  // Without the shuffle, the address of shared memory is read anew from a slow register at each
  // use.
  __device__ Crew(int given_blocks, int given_rank)
      : blocks(given_blocks),
        rank(given_rank),
        memory_(__shfl_sync(kAllLanes, shared_address(dynamic_shared_memory<char>()), 0)) {}

  // What lies `bytes` into the block's dynamic shared memory. The crew has the first kMeetingBytes.
  template <typename T>
  __device__ T* shared(int bytes) const {
    return static_cast<T*>(__cvta_shared_to_generic(memory_ + bytes));
  }

  static __device__ int thread() { return static_cast<int>(threadIdx.x); }
  static __device__ int threads() { return static_cast<int>(blockDim.x); }
  static __device__ int lane() { return static_cast<int>(threadIdx.x % kWarpSize); }
  static __device__ int warp() { return static_cast<int>(threadIdx.x / kWarpSize); }
  static __device__ int warps() { return static_cast<int>(blockDim.x / kWarpSize); }
  static __device__ bool is_leader() { return threadIdx.x < kWarpSize; }

  // Makes each block's writes to its own shared memory visible to all. A full barrier of the
  // cluster would first wait for a fence on all of the GPU's memory.
  __device__ void sync() const {
    __syncthreads();
#if __CUDA_ARCH__ >= 900
    if (blocks > 1) {
#if CUDART_VERSION >= 12080
      asm volatile(
          "fence.release.sync_restrict::shared::cta.cluster;"
          "barrier.cluster.arrive.relaxed.aligned;"
          "barrier.cluster.wait.aligned;" ::
              : "memory");
#else
      cooperative_groups::cluster_group::sync();
#endif
    }
#endif
  }

  // A block must outlive its peers' reads of its memory. Every thread calls these two at the end.
  __device__ void finish_reading() const {
#if __CUDA_ARCH__ >= 900
    if (blocks > 1) {
      asm volatile("barrier.cluster.arrive.relaxed.aligned;" ::: "memory");
    }
#endif
  }

  __device__ void leave() const {
#if __CUDA_ARCH__ >= 900
    if (blocks > 1) {
      asm volatile("barrier.cluster.wait.aligned;" ::: "memory");
    }
#endif
  }

  // Reads the same place in the shared memory of block `peer`. A pointer to it would take two
  // registers, and the compiler would keep one for each peer.
  template <typename T>
  static __device__ T in([[maybe_unused]] int peer, const T& own) {
#if __CUDA_ARCH__ >= 900
    uint32_t address = shared_address(&own);
    asm volatile("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(peer));
    constexpr size_t kStep = alignof(T) == 16 ? 4 : 1;
    std::array<uint32_t, sizeof(T) / 4> words;
#pragma unroll
    for (size_t i = 0; i < words.size(); i += kStep, address += 4 * kStep) {
      if constexpr (kStep == 4) {
        asm volatile("ld.shared::cluster.v4.b32 {%0, %1, %2, %3}, [%4];"
                     : "=r"(words[i]), "=r"(words[i + 1]), "=r"(words[i + 2]), "=r"(words[i + 3])
                     : "r"(address));
      } else {
        asm volatile("ld.shared::cluster.b32 %0, [%1];" : "=r"(words[i]) : "r"(address));
      }
    }
    return reinterpret_bits<T>(words);
#else
    return own;
#endif
  }

  // The same, or `none` without such a block. Reads under a condition would not overlap.
  template <typename T>
  __device__ T in_or(int peer, const T& own, const T& none) const {
    const T value = in(peer < blocks ? peer : rank, own);
    return peer < blocks ? value : none;
  }

  // Every thread calls this, with its warp's record. It includes a sync.
  template <typename Record>
  __device__ void post(const Record& record) {
    turn_ ^= 1;
    if (lane() == 0) {
      slots<Record>(turn_)[warp()] = record;
    }
    sync();
  }

  // For the leader: the lane's share of the records last posted, filled up with `none`.
  template <typename Record>
  __device__ std::array<Record, kRecordsPerLane> records(const Record& none) const {
    std::array<Record, kRecordsPerLane> share;
    const int of_warp = lane() % kMostWarps;
    const Record& own = slots<Record>(turn_)[of_warp < warps() ? of_warp : 0];
#pragma unroll
    for (int i = 0; i < kRecordsPerLane; ++i) {
      const int peer = (i * kWarpSize + lane()) / kMostWarps;
      share[i] = in_or(of_warp < warps() ? peer : blocks, own, none);
    }
    return share;
  }

  // The leader calls `decide`, and every thread gets the result. A sync comes between two calls.
  template <typename Decide>
  __device__ auto follow(const Decide& decide) const {
    auto& decision = *slots<decltype(decide())>(2);
    if (is_leader()) {
      const auto result = decide();
      if (lane() == 0) {
        decision = result;
      }
    }
    __syncthreads();
    return decision;
  }

 private:
  static constexpr int kSlotBytes = 32;
  static_assert((2 * kMostWarps + 1) * kSlotBytes <= kMeetingBytes);

  // Peers may still read the records of one meeting during the next, so there are two sets.
  template <typename Record>
  __device__ Record* slots(int set) const {
    static_assert(sizeof(Record) <= kSlotBytes);
    return shared<Record>(set * kMostWarps * kSlotBytes);
  }

  const uint32_t memory_;
  int turn_ = 0;
};

}  // namespace aten_ops::native::cuda
