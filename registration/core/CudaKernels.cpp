#include "native/cuda/Kernels.h"

namespace at::native {

REGISTER_CUDA_DISPATCH(aten_ops_row_sum_stub, &aten_ops::native::cuda::row_sum)
REGISTER_CUDA_DISPATCH(aten_ops_gemm_stub, &aten_ops::native::cuda::gemm)
REGISTER_CUDA_DISPATCH(aten_ops_is_capturing_stub, &aten_ops::native::cuda::is_capturing)
REGISTER_CUDA_DISPATCH(aten_ops_missing_code_stub, &aten_ops::native::cuda::missing_code)

}  // namespace at::native
