#pragma once

#include "native/cuda/Geometry.h"

// Clusters exist from sm_90 on. Elsewhere these do nothing, and no plan asks for a cluster. The
// header of cooperative groups would add seconds to the compilation of each family.
namespace aten_ops::native::cuda {

// Every thread calls this once, early: a block may only be written to once it has started.
__device__ inline void announce_to_cluster() {
#if __CUDA_ARCH__ >= 900
  asm volatile("barrier.cluster.arrive.relaxed.aligned;" ::: "memory");
#endif
}

// Returns the `value` of each block of the cluster, by rank. Blocks write to their peers and read
// at home, so none has to stay alive for another's sake.
template <typename T>
__device__ const T* gather_from_cluster([[maybe_unused]] const T& value) {
  __shared__ T values[kMaxClusterBlocks];
#if __CUDA_ARCH__ >= 900
  asm volatile("barrier.cluster.wait.aligned;" ::: "memory");
  if (threadIdx.x < __clusterSizeInBlocks()) {
    T* const own = &values[__clusterRelativeBlockRank()];
    *static_cast<T*>(__cluster_map_shared_rank(own, threadIdx.x)) = value;
  }
  __cluster_barrier_arrive();
  __cluster_barrier_wait();
#endif
  return values;
}

}  // namespace aten_ops::native::cuda
