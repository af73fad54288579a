#include "native/exp/cpu/Kernels.h"
#include "registration/CpuDispatch.h"

namespace at::native {

ATEN_OPS_REGISTER_CPU_DISPATCH(aten_ops_small_exp_stub, &aten_ops::native::cpu::small_exp)
ATEN_OPS_REGISTER_CPU_DISPATCH(aten_ops_line_patterns_stub, &aten_ops::native::cpu::line_patterns)
ATEN_OPS_REGISTER_CPU_DISPATCH(aten_ops_mend_squarings_stub, &aten_ops::native::cpu::mend_squarings)

}  // namespace at::native
