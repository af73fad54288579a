#include <ATen/core/TensorBase.h>
#include <c10/cuda/CUDAGuard.h>

#include "dispatch/Types.h"
#include "native/core/IntMath.h"
#include "native/cuda/Launch.cuh"
#include "native/exp/Triangular.h"
#include "native/exp/cuda/Kernels.h"

namespace aten_ops::native::cuda {
namespace {

constexpr int kThreads = 256;

template <typename T>
__global__ void __launch_bounds__(kThreads)
    restore_triangles_kernel(T* x, const T* a, const ExpScaling* scalings, int64_t side, int step,
                             int64_t count) {
  const int64_t index = int64_t{blockIdx.x} * kThreads + threadIdx.x;
  if (index < count) {
    restore_element(x, a, scalings, side, step, index);
  }
}

}  // namespace

void restore_triangles(const at::TensorBase& x, const at::TensorBase& a,
                       const at::TensorBase& scalings, int step) {
  const c10::cuda::CUDAGuard guard(x.device());
  dispatch_inexact(x.scalar_type(), [&]<typename scalar_t>() {
    using T = at::opmath_type<scalar_t>;
    launch(restore_triangles_kernel<T>, x.device(), {ceil_div(x.numel(), kThreads), kThreads},
           x.mutable_data_ptr<T>(), a.const_data_ptr<T>(),
           static_cast<const ExpScaling*>(scalings.const_data_ptr()), x.size(-1), step, x.numel());
  });
}

}  // namespace aten_ops::native::cuda
