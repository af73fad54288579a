#include "native/losses/cuda/Kernels.h"

namespace at::native {

REGISTER_CUDA_DISPATCH(aten_ops_multi_margin_loss_stub, &aten_ops::native::cuda::multi_margin_loss)
REGISTER_CUDA_DISPATCH(aten_ops_multi_margin_loss_backward_stub,
                       &aten_ops::native::cuda::multi_margin_loss_backward)
REGISTER_CUDA_DISPATCH(aten_ops_class_sums_stub, &aten_ops::native::cuda::class_sums)
REGISTER_CUDA_DISPATCH(aten_ops_measure_logits_stub, &aten_ops::native::cuda::measure_logits)
REGISTER_CUDA_DISPATCH(aten_ops_logit_gradient_stub, &aten_ops::native::cuda::logit_gradient)
REGISTER_CUDA_DISPATCH(aten_ops_total_loss_stub, &aten_ops::native::cuda::total_loss)
REGISTER_CUDA_DISPATCH(aten_ops_linear_stage_stub, &aten_ops::native::cuda::linear_stage)
REGISTER_CUDA_DISPATCH(aten_ops_given_tiles_stub, &aten_ops::native::cuda::given_tiles)
REGISTER_CUDA_DISPATCH(aten_ops_fused_tiles_stub, &aten_ops::native::cuda::fused_tiles)
REGISTER_CUDA_DISPATCH(aten_ops_can_fuse_stub, &aten_ops::native::cuda::can_fuse)

}  // namespace at::native
