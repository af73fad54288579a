#include "native/losses/cpu/Kernels.h"
#include "registration/CpuDispatch.h"

namespace at::native {

ATEN_OPS_REGISTER_CPU_DISPATCH(aten_ops_multi_margin_loss_stub,
                               &aten_ops::native::cpu::multi_margin_loss)
ATEN_OPS_REGISTER_CPU_DISPATCH(aten_ops_multi_margin_loss_backward_stub,
                               &aten_ops::native::cpu::multi_margin_loss_backward)
ATEN_OPS_REGISTER_CPU_DISPATCH(aten_ops_class_sums_stub, &aten_ops::native::cpu::class_sums)
ATEN_OPS_REGISTER_CPU_DISPATCH(aten_ops_measure_logits_stub, &aten_ops::native::cpu::measure_logits)
ATEN_OPS_REGISTER_CPU_DISPATCH(aten_ops_logit_gradient_stub, &aten_ops::native::cpu::logit_gradient)
ATEN_OPS_REGISTER_CPU_DISPATCH(aten_ops_total_loss_stub, &aten_ops::native::cpu::total_loss)
ATEN_OPS_REGISTER_CPU_DISPATCH(aten_ops_linear_stage_stub, &aten_ops::native::cpu::linear_stage)
ATEN_OPS_REGISTER_CPU_DISPATCH(aten_ops_given_tiles_stub, &aten_ops::native::cpu::given_tiles)
ATEN_OPS_REGISTER_CPU_DISPATCH(aten_ops_fused_tiles_stub, nullptr)
ATEN_OPS_REGISTER_CPU_DISPATCH(aten_ops_can_fuse_stub, nullptr)

}  // namespace at::native
