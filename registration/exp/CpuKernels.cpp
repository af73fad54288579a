#include "native/exp/cpu/Kernels.h"
#include "registration/CpuDispatch.h"

namespace at::native {

ATEN_OPS_REGISTER_CPU_DISPATCH(aten_ops_small_exp_stub, &aten_ops::native::cpu::small_exp)
ATEN_OPS_REGISTER_CPU_DISPATCH(aten_ops_restore_triangles_stub,
                               &aten_ops::native::cpu::restore_triangles)

}  // namespace at::native
