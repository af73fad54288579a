#pragma once

#include <c10/core/Device.h>

namespace aten_ops::native::cuda {

// What a plan may know of a GPU.
struct DeviceLimits {
  int multiprocessors;
  int shared_bytes_per_block;  // dynamic shared memory that a kernel may ask for
  int cluster_blocks;          // 1 where the GPU, or the code compiled for it, has no clusters
  bool can_overlap_launches = false;
  bool is_hopper = false;

  // Whether the GEMM of hopper/Gemm.cuh can run.
  bool has_warpgroups() const { return is_hopper && cluster_blocks > 1; }
};

// Cached after the first call. `device` is the current device. This throws if the library has no
// code for it. Its `cluster_blocks` is only an upper bound.
const DeviceLimits& device_limits(c10::Device device);

// With the clusters that the current context and stream have room for. A green context, or a client
// of MPS, has only some of the multiprocessors.
DeviceLimits stream_limits(c10::Device device);

}  // namespace aten_ops::native::cuda
