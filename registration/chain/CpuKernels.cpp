#include "native/chain/cpu/Kernels.h"
#include "registration/CpuDispatch.h"

namespace at::native {

ATEN_OPS_REGISTER_CPU_DISPATCH(aten_ops_chain_stage_stub, &aten_ops::native::cpu::chain_stage)
ATEN_OPS_REGISTER_CPU_DISPATCH(aten_ops_chain_sweep_stub, &aten_ops::native::cpu::chain_sweep)
ATEN_OPS_REGISTER_CPU_DISPATCH(aten_ops_chain_arc_stage_stub,
                               &aten_ops::native::cpu::chain_arc_stage)
ATEN_OPS_REGISTER_CPU_DISPATCH(aten_ops_chain_band_sweep_stub, nullptr)
ATEN_OPS_REGISTER_CPU_DISPATCH(aten_ops_chain_max_products_stub, nullptr)
ATEN_OPS_REGISTER_CPU_DISPATCH(aten_ops_chain_few_states_stub,
                               &aten_ops::native::cpu::chain_few_states)

}  // namespace at::native
