#pragma once

#include <array>

#include "native/cuda/Geometry.h"
#include "native/cuda/device/AsyncCopy.cuh"
#include "native/cuda/device/Pack.cuh"

// Clusters exist from sm_90 on. Elsewhere this does nothing, and no plan asks for a cluster.
namespace aten_ops::native::cuda {

// Gives each block of a cluster a value from each. Blocks write to their peers and read at home, so
// none has to stay alive for another's sake. The writes count themselves in at a barrier in shared
// memory: a barrier of the whole cluster would first wait for a fence on all of the GPU's memory.
template <typename T>
class ClusterExchange {
 public:
  // Every thread calls this once, early: a block may only be written to once it is ready.
  static __device__ void open() {
#if __CUDA_ARCH__ >= 900
    if (threadIdx.x == 0) {
      asm volatile(
          "mbarrier.init.shared::cta.b64 [%0], 1;"
          "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;"
          "fence.mbarrier_init.release.cluster;" ::"r"(barrier()),
          "r"(__clusterSizeInBlocks() * uint32_t{sizeof(T)})
          : "memory");
    }
    __syncwarp();
    asm volatile("barrier.cluster.arrive.relaxed.aligned;" ::: "memory");
#endif
  }

  // Then every thread calls this once, with its block's value. It returns them all, by rank.
  static __device__ const T* gather([[maybe_unused]] const T& value) {
    __shared__ T values[kMaxClusterBlocks];
#if __CUDA_ARCH__ >= 900
    asm volatile("barrier.cluster.wait.aligned;" ::: "memory");
    if (threadIdx.x < __clusterSizeInBlocks()) {
      const auto words = reinterpret_bits<std::array<uint32_t, sizeof(T) / 4>>(value);
      const uint32_t slot = in_peer(shared_address(&values[__clusterRelativeBlockRank()]));
#pragma unroll
      for (uint32_t i = 0; i < words.size(); ++i) {
        asm volatile("st.async.shared::cluster.mbarrier::complete_tx::bytes.b32 [%0], %1, [%2];"
                     :
                     : "r"(slot + 4 * i), "r"(words[i]), "r"(in_peer(barrier()))
                     : "memory");
      }
    }
    for (uint32_t is_complete = 0; is_complete == 0;) {
      asm volatile(
          "{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], 0;"
          "  selp.u32 %0, 1, 0, p; }"
          : "=r"(is_complete)
          : "r"(barrier())
          : "memory");
    }
#endif
    return values;
  }

 private:
  static __device__ uint32_t barrier() {
    __shared__ uint64_t word;
    return shared_address(&word);
  }

  // The same place in the block whose rank is this thread's index.
  static __device__ uint32_t in_peer(uint32_t address) {
    asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(threadIdx.x));
    return address;
  }
};

}  // namespace aten_ops::native::cuda
