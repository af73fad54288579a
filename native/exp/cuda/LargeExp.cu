#include <ATen/core/TensorBase.h>
#include <c10/cuda/CUDAGuard.h>

#include "dispatch/Types.h"
#include "native/core/IntMath.h"
#include "native/cuda/Launch.cuh"
#include "native/cuda/device/Team.cuh"
#include "native/exp/LargeLines.h"
#include "native/exp/cuda/Kernels.h"

namespace aten_ops::native::cuda {
namespace {

constexpr int kThreads = 256;
constexpr int kLinesPerBlock = kThreads / kWarpSize;

// A warp walks a line. See WholeLine.
struct LineWarp {
  static constexpr int step = kWarpSize;
  int first = static_cast<int>(threadIdx.x) % kWarpSize;

  static __device__ int64_t line() {
    return int64_t{blockIdx.x} * kLinesPerBlock + threadIdx.x / kWarpSize;
  }

  template <typename T>
  static __device__ T sum(T own) {
    return WarpTeam{kWarpSize}.reduce(own, Plus{});
  }
  static __device__ int merge_bits(int own) {
    return static_cast<int>(__reduce_or_sync(0xffffffffU, own));
  }
  static __device__ void sync() { __syncwarp(); }
};

template <typename N>
__global__ void __launch_bounds__(kThreads)
    line_patterns_kernel(typename N::Real* patterns, const N* matrices, int side, int64_t lines) {
  if (LineWarp::line() < lines) {
    patterns[LineWarp::line()] = line_pattern(matrices, side, LineWarp::line(), LineWarp());
  }
}

template <typename T>
__global__ void __launch_bounds__(kThreads) keep_up_kernel(const LargeSquaring<T> squaring) {
  if (LineWarp::line() < squaring.work.count * squaring.work.side) {
    squaring.keep_up(LineWarp::line(), LineWarp());
  }
}

template <typename T>
__global__ void __launch_bounds__(kThreads)
    restore_kernel(const LargeSquaring<T> squaring, int64_t elements) {
  const int64_t element = int64_t{blockIdx.x} * kThreads + threadIdx.x;
  if (element < elements) {
    squaring.restore(element);
  }
}

}  // namespace

void line_patterns(const at::TensorBase& patterns, const at::TensorBase& matrices) {
  const c10::cuda::CUDAGuard guard(matrices.device());
  dispatch_inexact(matrices.scalar_type(), [&]<typename scalar_t>() {
    using N = NumberOf<at::opmath_type<scalar_t>>;
    launch(line_patterns_kernel<N>, matrices.device(),
           {ceil_div(patterns.numel(), kLinesPerBlock), kThreads},
           patterns.mutable_data_ptr<typename N::Real>(),
           static_cast<const N*>(matrices.const_data_ptr()), static_cast<int>(matrices.size(-1)),
           patterns.numel());
  });
}

void mend_squarings(const LargeSquarings& work) {
  const c10::cuda::CUDAGuard guard(work.device);
  dispatch_inexact(work.dtype, [&]<typename scalar_t>() {
    using T = at::opmath_type<scalar_t>;
    const int64_t lines = work.count * work.side;
    if (work.excesses != nullptr) {
      launch(keep_up_kernel<T>, work.device, {ceil_div(lines, kLinesPerBlock), kThreads},
             LargeSquaring<T>{work});
    }
    if (work.arguments != nullptr) {
      launch(restore_kernel<T>, work.device, {ceil_div(lines * work.side, kThreads), kThreads},
             LargeSquaring<T>{work}, lines * work.side);
    }
  });
}

}  // namespace aten_ops::native::cuda
