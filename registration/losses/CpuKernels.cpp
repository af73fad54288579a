#include "native/losses/cpu/Kernels.h"
#include "registration/CpuDispatch.h"

namespace at::native {

ATEN_OPS_REGISTER_CPU_DISPATCH(aten_ops_multi_margin_loss_stub,
                               &aten_ops::native::cpu::multi_margin_loss)
ATEN_OPS_REGISTER_CPU_DISPATCH(aten_ops_multi_margin_loss_backward_stub,
                               &aten_ops::native::cpu::multi_margin_loss_backward)
ATEN_OPS_REGISTER_CPU_DISPATCH(aten_ops_class_sums_stub, &aten_ops::native::cpu::class_sums)

}  // namespace at::native
