#include <ATen/core/TensorBase.h>
#include <c10/cuda/CUDAGuard.h>

#include "dispatch/Types.h"
#include "native/core/IntMath.h"
#include "native/cuda/Launch.cuh"
#include "native/losses/cuda/Kernels.h"

namespace aten_ops::native::cuda {
namespace {

constexpr int kWarps = 4;
constexpr int kLoadsPerLane = 8;
constexpr int kSamplesPerPart = kLoadsPerLane * kWarpSize;

// A warp looks through one part of the samples for a class a lane, 32 samples at a glance. Unlike
// atomic additions, that is repeatable.
template <typename T>
__global__ void __launch_bounds__(kWarps* kWarpSize)
    class_sums_kernel(const T* terms, const int64_t* targets, int64_t samples, int64_t classes,
                      T* sums) {
  const int lane = static_cast<int>(threadIdx.x) % kWarpSize;
  const int64_t warp = int64_t{blockIdx.x} * kWarps + threadIdx.x / kWarpSize;
  const int64_t warps_per_part = ceil_div(classes, kWarpSize);
  const int64_t part = warp / warps_per_part;
  const int64_t first_class = (warp - part * warps_per_part) * kWarpSize;

  std::array<int, kLoadsPerLane> owners;  // negative if the class is another warp's
  std::array<T, kLoadsPerLane> values;
#pragma unroll
  for (int i = 0; i < kLoadsPerLane; ++i) {
    const int64_t sample = part * kSamplesPerPart + i * kWarpSize + lane;
    const int64_t owner = sample < samples ? targets[sample] - first_class : -1;
    owners[i] = 0 <= owner && owner < kWarpSize ? static_cast<int>(owner) : -1;
    values[i] = sample < samples ? terms[sample] : T(0);
  }
  T sum = 0;
#pragma unroll
  for (int i = 0; i < kLoadsPerLane; ++i) {
    for (unsigned rest = __ballot_sync(0xffffffffU, owners[i] >= 0); rest != 0; rest &= rest - 1) {
      const int source = __ffs(rest) - 1;
      const T value = __shfl_sync(0xffffffffU, values[i], source);
      sum += __shfl_sync(0xffffffffU, owners[i], source) == lane ? value : T(0);
    }
  }
  if (part * kSamplesPerPart < samples && first_class + lane < classes) {
    sums[part * classes + first_class + lane] = sum;
  }
}

}  // namespace

void class_sums(const at::TensorBase& terms, const at::TensorBase& target, int64_t classes,
                AddParts add_parts) {
  const c10::cuda::CUDAGuard guard(terms.device());
  const int64_t parts = ceil_div(terms.numel(), kSamplesPerPart);
  dispatch_opmath(terms.scalar_type(), [&]<typename T>() {
    launch(class_sums_kernel<T>, terms.device(),
           {ceil_div(parts * ceil_div(classes, kWarpSize), kWarps), kWarps * kWarpSize},
           terms.const_data_ptr<T>(), target.const_data_ptr<int64_t>(), terms.numel(), classes,
           static_cast<T*>(add_parts(parts)));
  });
}

}  // namespace aten_ops::native::cuda
