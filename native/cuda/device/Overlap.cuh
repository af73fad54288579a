#pragma once

// From sm_90 on, a kernel launched with LaunchShape::overlaps_previous may start while the one
// before it on the stream still runs, which hides its launch and its first loads. Elsewhere it
// starts afterwards as usual, and these do nothing.
namespace aten_ops::native::cuda {

// The next kernel may start once every block of this one has called this, or ended.
__device__ inline void let_next_kernel_start() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

// Returns when the previous kernel has ended and its writes are visible.
__device__ inline void wait_for_previous_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

// For a kernel in a chain of short ones, before it first touches global memory.
__device__ inline void overlap_with_neighbours() {
  wait_for_previous_kernel();
  let_next_kernel_start();
}

}  // namespace aten_ops::native::cuda
