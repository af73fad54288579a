#pragma once

#include "native/cuda/device/AsyncCopy.cuh"

// How the warps of a cluster wait for each other and for bulk copies.
namespace aten_ops::native::cuda {

// In shared memory. A phase ends when all have arrived and the bytes announced have come.
class PhaseBarrier {
 public:
  // Other blocks may use it after the next sync_cluster().
  __device__ void open(int arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1; fence.mbarrier_init.release.cluster;"
                 :
                 : "r"(address()), "r"(arrivals)
                 : "memory");
  }

  __device__ void arrive_and_expect(uint32_t bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;"
                 :
                 : "r"(address()), "r"(bytes)
                 : "memory");
  }

  // At this barrier's twin in the cluster's block `rank`.
  __device__ void arrive_in(uint32_t rank) {
    asm volatile(
        "{ .reg .b32 twin; mapa.shared::cluster.u32 twin, %0, %1;"
        "  mbarrier.arrive.shared::cluster.b64 _, [twin]; }"
        :
        : "r"(address()), "r"(rank)
        : "memory");
  }

  // For the end of the phase of this parity. A new barrier counts as having ended an odd one.
  __device__ void wait(uint32_t parity) {
    asm volatile(
        "{ .reg .pred ended; again: mbarrier.try_wait.parity.shared::cta.b64 ended, [%0], %1;"
        "  @!ended bra again; }"
        :
        : "r"(address()), "r"(parity)
        : "memory");
  }

  __device__ uint32_t address() const { return shared_address(&word_); }

 private:
  uint64_t word_;
};

// From global to shared memory. The addresses and the size are multiples of 16.
__device__ inline void copy_in_bulk(void* target, const void* source, uint32_t bytes,
                                    PhaseBarrier& arrival) {
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
      :
      : "r"(shared_address(target)), "l"(source), "r"(bytes), "r"(arrival.address())
      : "memory");
}

__device__ inline void sync_cluster() {
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}

// One of the block's numbered barriers, at which `threads` meet. Only some of them wait there.
__device__ inline void wait_at(int barrier, int threads) {
  asm volatile("bar.sync %0, %1;" ::"r"(barrier), "r"(threads) : "memory");
}

__device__ inline void pass(int barrier, int threads) {
  asm volatile("bar.arrive %0, %1;" ::"r"(barrier), "r"(threads) : "memory");
}

}  // namespace aten_ops::native::cuda
