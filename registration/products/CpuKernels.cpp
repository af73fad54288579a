#include "native/products/cpu/Kernels.h"
#include "registration/CpuDispatch.h"

namespace at::native {

ATEN_OPS_REGISTER_CPU_DISPATCH(aten_ops_log_matmul_stub, &aten_ops::native::cpu::log_matmul)
ATEN_OPS_REGISTER_CPU_DISPATCH(aten_ops_log_matmul_backward_stub,
                               &aten_ops::native::cpu::log_matmul_backward)
ATEN_OPS_REGISTER_CPU_DISPATCH(aten_ops_log_matmul_tangent_stub, nullptr)
ATEN_OPS_REGISTER_CPU_DISPATCH(aten_ops_max_matmul_stub, &aten_ops::native::cpu::max_matmul)
ATEN_OPS_REGISTER_CPU_DISPATCH(aten_ops_max_matmul_backward_stub,
                               &aten_ops::native::cpu::max_matmul_backward)

}  // namespace at::native
