#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAMacros.h>
#include <c10/util/CallOnce.h>

#include <algorithm>
#include <array>

#include "native/cuda/DeviceLimits.h"
#include "native/cuda/Geometry.h"

namespace aten_ops::native::cuda {
namespace {

// Room for the static shared memory of a kernel that also takes the most dynamic memory.
constexpr int kStaticSharedBytes = 1024;

// Never launched: its attributes tell how this library was compiled for the device.
__global__ void probe_kernel() {}

// PTX for an older GPU runs on a newer one, but without the newer one's instructions.
bool has_sm90_code() {
  cudaFuncAttributes attributes{};
  C10_CUDA_CHECK(cudaFuncGetAttributes(&attributes, probe_kernel));
  return attributes.ptxVersion >= 90;
}

int query_cluster_blocks(int shared_bytes) {
  C10_CUDA_CHECK(
      cudaFuncSetAttribute(probe_kernel, cudaFuncAttributeNonPortableClusterSizeAllowed, 1));
  C10_CUDA_CHECK(cudaFuncSetAttribute(probe_kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                      shared_bytes));
  cudaLaunchConfig_t config{};
  config.gridDim = kMaxClusterBlocks;
  config.blockDim = kMaxThreads;
  config.dynamicSmemBytes = shared_bytes;
  int blocks = 0;
  C10_CUDA_CHECK(cudaOccupancyMaxPotentialClusterSize(&blocks, probe_kernel, &config));
  return std::clamp(blocks, 1, kMaxClusterBlocks);
}

DeviceLimits query_limits(int device) {
  const auto attribute = [&](cudaDeviceAttr name) {
    int value = 0;
    C10_CUDA_CHECK(cudaDeviceGetAttribute(&value, name, device));
    return value;
  };
  const int shared_bytes = attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin) - kStaticSharedBytes;
  const bool is_sm90 = has_sm90_code();
  return {.multiprocessors = attribute(cudaDevAttrMultiProcessorCount),
          .shared_bytes_per_block = shared_bytes,
          .cluster_blocks = is_sm90 ? query_cluster_blocks(shared_bytes) : 1,
          .can_overlap_launches = is_sm90};
}

}  // namespace

const DeviceLimits& device_limits(c10::Device device) {
  static std::array<c10::once_flag, C10_COMPILE_TIME_MAX_GPUS> queried;
  static std::array<DeviceLimits, C10_COMPILE_TIME_MAX_GPUS> limits;
  const auto index = static_cast<unsigned char>(device.index());
  c10::call_once(queried.at(index), [&] { limits.at(index) = query_limits(index); });
  return limits.at(index);
}

}  // namespace aten_ops::native::cuda
