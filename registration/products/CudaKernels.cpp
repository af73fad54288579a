#include "native/products/cuda/Kernels.h"

namespace at::native {

REGISTER_CUDA_DISPATCH(aten_ops_log_matmul_stub, &aten_ops::native::cuda::log_matmul)
REGISTER_CUDA_DISPATCH(aten_ops_log_matmul_backward_stub,
                       &aten_ops::native::cuda::log_matmul_backward)
REGISTER_CUDA_DISPATCH(aten_ops_log_matmul_tangent_stub,
                       &aten_ops::native::cuda::log_matmul_tangent)
REGISTER_CUDA_DISPATCH(aten_ops_max_matmul_stub, &aten_ops::native::cuda::max_matmul)
REGISTER_CUDA_DISPATCH(aten_ops_max_matmul_backward_stub,
                       &aten_ops::native::cuda::max_matmul_backward)

}  // namespace at::native
