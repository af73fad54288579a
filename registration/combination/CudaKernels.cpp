#include "native/combination/cuda/Kernels.h"

namespace at::native {

REGISTER_CUDA_DISPATCH(aten_ops_linear_combination_stub,
                       &aten_ops::native::cuda::linear_combination)
REGISTER_CUDA_DISPATCH(aten_ops_inner_products_stub, &aten_ops::native::cuda::inner_products)

}  // namespace at::native
