#include <c10/cuda/CUDAGuard.h>

#include "native/products/cuda/Kernels.h"
#include "native/products/cuda/LaunchDirect.cuh"
#include "native/products/cuda/ShallowKernels.cuh"
#include "native/products/cuda/SmallLogKernels.cuh"
#include "native/products/cuda/TensorProduct.cuh"

namespace aten_ops::native::cuda {

void log_matmul(const MatrixProducts& products, bool is_direct_only) {
  const c10::cuda::CUDAGuard guard(products.device);
  const ProductPlan plan = choose_product_plan("log_matmul", products, /*may_certify=*/true,
                                               device_limits(products.device));
  dispatch_floating(products.dtypes[kOut], [&]<typename scalar_t>() {
    using T = Opmath<scalar_t>;
    const auto direct = [&](const MatrixProducts& work, const RedoFlags& redo_flags) {
      launch_direct<LogReduction<scalar_t>>(work, plan.limits, redo_flags);
    };
    if (is_direct_only || plan.strategy == ProductStrategy::Direct) {
      direct(products, {});
    } else if (plan.strategy == ProductStrategy::Shallow) {
      launch_shallow<LogReduction<scalar_t>>(products);
    } else if (plan.strategy == ProductStrategy::Small) {
      launch_small<T>(small_log_kernel<scalar_t>, products, kForwardPlanes,
                      least_certified_sum<T>(products.shape));
    } else {
      tensor_forward(products, plan.limits, direct);
    }
  });
}

}  // namespace aten_ops::native::cuda
