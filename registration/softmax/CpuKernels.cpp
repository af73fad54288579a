#include "native/softmax/cpu/Kernels.h"
#include "registration/CpuDispatch.h"

namespace at::native {

ATEN_OPS_REGISTER_CPU_DISPATCH(aten_ops_softmax_stub, &aten_ops::native::cpu::softmax)
ATEN_OPS_REGISTER_CPU_DISPATCH(aten_ops_softmax_backward_stub,
                               &aten_ops::native::cpu::softmax_backward)
ATEN_OPS_REGISTER_CPU_DISPATCH(aten_ops_logsumexp_stub, &aten_ops::native::cpu::logsumexp)
ATEN_OPS_REGISTER_CPU_DISPATCH(aten_ops_logsumexp_backward_stub,
                               &aten_ops::native::cpu::logsumexp_backward)

}  // namespace at::native
