#include <c10/cuda/CUDAGuard.h>
#include <c10/util/CallOnce.h>

#include <algorithm>
#include <array>
#include <map>

#include "native/cuda/DeviceLimits.h"
#include "native/cuda/Driver.h"
#include "native/cuda/Geometry.h"
#include "native/cuda/Kernels.h"

namespace aten_ops::native::cuda {
namespace {

// Room for the static shared memory of a kernel that also takes the most dynamic memory.
constexpr int kStaticSharedBytes = 3072;

// Never launched: its attributes tell how this library was compiled for the device.
__global__ void probe_kernel() {}

struct DeviceFacts {
  DeviceLimits limits;
  std::string missing_code;  // empty if the kernels can run
};

std::string describe_missing_code(int device) {
  cudaDeviceProp gpu{};
  C10_CUDA_CHECK(cudaGetDeviceProperties(&gpu, device));
  const std::string version = c10::str(gpu.major, '.', gpu.minor);
  const std::string cure = gpu.major < 8
                               ? "The kernels need 8.0 or later: use CPU tensors."
                               : c10::str("Rebuild it with TORCH_CUDA_ARCH_LIST=", version, '.');
  return c10::str("this build of aten_ops has no code that the ", gpu.name, " (compute capability ",
                  version, ") can run. It was built for ", ATEN_OPS_ARCHITECTURES, ". ", cure);
}

DeviceFacts query_facts(int device) {
  cudaFuncAttributes probe{};
  const cudaError_t status = cudaFuncGetAttributes(&probe, probe_kernel);
  if (status == cudaErrorNoKernelImageForDevice || status == cudaErrorInvalidDeviceFunction ||
      status == cudaErrorUnsupportedPtxVersion || status == cudaErrorJitCompilationDisabled) {
    // Or the next launch, which may be stock's, would report it.
    C10_CUDA_CLEAR_ERROR();
    return {{}, describe_missing_code(device)};
  }
  C10_CUDA_CHECK(status);
  const auto attribute = [&](cudaDeviceAttr name) {
    int value = 0;
    C10_CUDA_CHECK(cudaDeviceGetAttribute(&value, name, device));
    return value;
  };
  // PTX for an older GPU runs on a newer one, but without the newer one's instructions.
  const bool is_sm90 = probe.ptxVersion >= 90;
  return {{.multiprocessors = attribute(cudaDevAttrMultiProcessorCount),
           .shared_bytes_per_block =
               attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin) - kStaticSharedBytes,
           .cluster_blocks = is_sm90 ? kMaxClusterBlocks : 1,
           .can_overlap_launches = is_sm90,
           .is_hopper = attribute(cudaDevAttrComputeCapabilityMajor) == 9},
          {}};
}

const DeviceFacts& facts_of(c10::Device device) {
  static std::array<c10::once_flag, C10_COMPILE_TIME_MAX_GPUS> queried;
  static std::array<DeviceFacts, C10_COMPILE_TIME_MAX_GPUS> facts;
  const auto index = static_cast<unsigned char>(device.index());
  c10::call_once(queried.at(index), [&] {
    const c10::cuda::CUDAGuard guard(device);
    facts.at(index) = query_facts(index);
  });
  return facts.at(index);
}

int query_cluster_blocks(int shared_bytes, cudaStream_t stream) {
  C10_CUDA_CHECK(
      cudaFuncSetAttribute(probe_kernel, cudaFuncAttributeNonPortableClusterSizeAllowed, 1));
  C10_CUDA_CHECK(cudaFuncSetAttribute(probe_kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                      shared_bytes));
  cudaLaunchConfig_t config{};
  config.gridDim = kMaxClusterBlocks;
  config.blockDim = kMaxThreads;
  config.dynamicSmemBytes = shared_bytes;
  config.stream = stream;
  int blocks = 0;
  C10_CUDA_CHECK(cudaOccupancyMaxPotentialClusterSize(&blocks, probe_kernel, &config));
  return std::clamp(blocks, 1, kMaxClusterBlocks);
}

CUcontext current_context() {
  static const auto get_current = driver_function<decltype(cuCtxGetCurrent)>("cuCtxGetCurrent");
  CUcontext context = nullptr;
  get_current(&context);
  return context;
}

}  // namespace

const std::string& missing_code(c10::Device device) {
  return facts_of(device).missing_code;
}

const DeviceLimits& device_limits(c10::Device device) {
  const DeviceFacts& facts = facts_of(device);
  TORCH_CHECK(facts.missing_code.empty(), "aten_ops: ", facts.missing_code);
  return facts.limits;
}

DeviceLimits stream_limits(c10::Device device) {
  DeviceLimits limits = device_limits(device);
  if (limits.cluster_blocks > 1) {
    thread_local std::map<std::pair<CUcontext, cudaStream_t>, int> known;
    cudaStream_t stream = c10::cuda::getCurrentCUDAStream(device.index());
    int& blocks = known[{current_context(), stream}];
    blocks = blocks > 0 ? blocks : query_cluster_blocks(limits.shared_bytes_per_block, stream);
    limits.cluster_blocks = blocks;
  }
  return limits;
}

}  // namespace aten_ops::native::cuda
