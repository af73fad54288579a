#include <c10/cuda/CUDAGuard.h>

#include "native/products/cuda/Kernels.h"
#include "native/products/cuda/LaunchDirect.cuh"
#include "native/products/cuda/ShallowKernels.cuh"
#include "native/products/cuda/SmallLogKernels.cuh"
#include "native/products/cuda/TensorProduct.cuh"

namespace aten_ops::native::cuda {

void log_matmul_backward(const MatrixProducts& products) {
  const c10::cuda::CUDAGuard guard(products.device);
  const ProductPlan plan = choose_product_plan(
      "log_matmul_backward", products, /*may_certify=*/true, device_limits(products.device));
  dispatch_opmath(products.dtypes[kOut], [&]<typename T>() {
    const auto direct = [&](const MatrixProducts& oriented, const RedoFlags& redo_flags) {
      launch_direct<LogGradientReduction<T>>(oriented, plan.limits, redo_flags);
    };
    if (plan.strategy == ProductStrategy::Shallow || plan.strategy == ProductStrategy::Direct) {
      products.for_each_gradient([&](const MatrixProducts& oriented) {
        if (has_shallow_gradient(oriented)) {
          launch_shallow_gradient<T>(oriented);
        } else {
          direct(oriented, {});
        }
      });
    } else if (plan.strategy == ProductStrategy::Small) {
      launch_small<T>(small_log_backward_kernel<T>, products, kBackwardPlanes);
    } else {
      tensor_backward(products, plan.limits, direct);
    }
  });
}

}  // namespace aten_ops::native::cuda
