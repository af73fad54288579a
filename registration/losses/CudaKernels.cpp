#include "native/losses/cuda/Kernels.h"

namespace at::native {

REGISTER_CUDA_DISPATCH(aten_ops_multi_margin_loss_stub, &aten_ops::native::cuda::multi_margin_loss)
REGISTER_CUDA_DISPATCH(aten_ops_multi_margin_loss_backward_stub,
                       &aten_ops::native::cuda::multi_margin_loss_backward)
REGISTER_CUDA_DISPATCH(aten_ops_class_sums_stub, &aten_ops::native::cuda::class_sums)

}  // namespace at::native
