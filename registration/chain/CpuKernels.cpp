#include "native/chain/cpu/Kernels.h"
#include "registration/CpuDispatch.h"

namespace at::native {

ATEN_OPS_REGISTER_CPU_DISPATCH(aten_ops_chain_stage_stub, &aten_ops::native::cpu::chain_stage)
ATEN_OPS_REGISTER_CPU_DISPATCH(aten_ops_chain_sweep_stub, &aten_ops::native::cpu::chain_sweep)

}  // namespace at::native
