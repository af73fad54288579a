#pragma once

#include <ATen/cuda/detail/OffsetCalculator.cuh>
#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAStream.h>

#include <algorithm>
#include <limits>

#include "native/core/Batch.h"
#include "native/cuda/DeviceLimits.h"
#include "native/cuda/Geometry.h"

namespace aten_ops::native::cuda {

struct LaunchShape {
  int64_t blocks;
  int threads;
  int shared_bytes = 0;
  int cluster_blocks = 1;
  bool overlaps_previous = false;  // see device/Overlap.cuh
};

inline void check_grid(const LaunchShape& shape) {
  TORCH_CHECK(shape.blocks <= std::numeric_limits<int32_t>::max(),
              "aten_ops: expected a problem of fewer than 2^31 thread blocks, but got ",
              shape.blocks);
}

// Launches on the current stream of `device`, which is the current device, and checks the launch.
template <typename... Parameters, typename... Arguments>
void launch(void (*kernel)(Parameters...), c10::Device device, const LaunchShape& shape,
            const Arguments&... arguments) {
  constexpr int kSharedBytesWithoutOptIn = 32 * 1024;  // 48 KB, less any kernel's static share
  check_grid(shape);
  const DeviceLimits& limits = device_limits(device);
  if (shape.shared_bytes > kSharedBytesWithoutOptIn) {
    // Always the same value: another thread may be about to launch this kernel with more.
    C10_CUDA_CHECK(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                        limits.shared_bytes_per_block));
  }
  if (shape.cluster_blocks > kPortableClusterBlocks) {
    C10_CUDA_CHECK(cudaFuncSetAttribute(kernel, cudaFuncAttributeNonPortableClusterSizeAllowed, 1));
  }
  std::array<cudaLaunchAttribute, 2> attributes{};
  cudaLaunchConfig_t config{};
  config.gridDim = static_cast<unsigned>(shape.blocks);
  config.blockDim = shape.threads;
  config.dynamicSmemBytes = shape.shared_bytes;
  config.stream = c10::cuda::getCurrentCUDAStream(device.index());
  config.attrs = attributes.data();
  if (shape.cluster_blocks > 1) {
    cudaLaunchAttribute& cluster = attributes[config.numAttrs++];
    cluster.id = cudaLaunchAttributeClusterDimension;
    cluster.val.clusterDim = {static_cast<unsigned>(shape.cluster_blocks), 1, 1};
  }
  if (shape.overlaps_previous && limits.can_overlap_launches) {
    cudaLaunchAttribute& overlap = attributes[config.numAttrs++];
    overlap.id = cudaLaunchAttributeProgrammaticStreamSerialization;
    overlap.val.programmaticStreamSerializationAllowed = 1;
  }
  C10_CUDA_CHECK(cudaLaunchKernelEx(&config, kernel, arguments...));
}

// Batch::locate for the device, over the first `Operands` operands.
template <int Operands>
class BatchLocator {
 public:
  static constexpr int kSlots = std::max(Operands, kMaxOperands);

  explicit BatchLocator(const BatchOf<kSlots>& batch)
      : data_(batch.data), offsets_(make_offsets(batch)) {}

  __device__ PerOperand<char*, kSlots> locate(uint32_t item) const {
    const auto offsets = offsets_.get(item);
    PerOperand<char*, kSlots> start{};
#pragma unroll
    for (int operand = 0; operand < Operands; ++operand) {
      start[operand] = data_[operand] + offsets[operand];
    }
    return start;
  }

 private:
  static OffsetCalculator<Operands> make_offsets(const BatchOf<kSlots>& batch) {
    const int rank = static_cast<int>(batch.dims.size());
    TORCH_CHECK(rank <= MAX_DIMS, "aten_ops: expected CUDA tensors with at most ", MAX_DIMS,
                " dimensions that cannot be merged, but got ", rank);
    std::array<int64_t, MAX_DIMS> sizes{};
    std::array<std::array<int64_t, MAX_DIMS>, Operands> strides{};
    std::array<const int64_t*, Operands> stride_pointers{};
    for (int operand = 0; operand < Operands; ++operand) {
      stride_pointers[operand] = strides[operand].data();
      for (int dim = 0; dim < rank; ++dim) {
        sizes[dim] = batch.dims[dim].size;
        strides[operand][dim] = batch.dims[dim].strides[operand];
      }
    }
    return {rank, sizes.data(), stride_pointers.data()};
  }

  PerOperand<char*, kSlots> data_;
  OffsetCalculator<Operands> offsets_;
};

}  // namespace aten_ops::native::cuda
