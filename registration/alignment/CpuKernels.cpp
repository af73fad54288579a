#include "native/alignment/cpu/Kernels.h"
#include "registration/CpuDispatch.h"

namespace at::native {

ATEN_OPS_REGISTER_CPU_DISPATCH(aten_ops_lattice_stage_stub, &aten_ops::native::cpu::lattice_stage)
ATEN_OPS_REGISTER_CPU_DISPATCH(aten_ops_measure_nodes_stub, &aten_ops::native::cpu::measure_nodes)
ATEN_OPS_REGISTER_CPU_DISPATCH(aten_ops_node_gradient_stub, &aten_ops::native::cpu::node_gradient)
ATEN_OPS_REGISTER_CPU_DISPATCH(aten_ops_solve_lattices_stub, &aten_ops::native::cpu::solve_lattices)
ATEN_OPS_REGISTER_CPU_DISPATCH(aten_ops_best_paths_stub, &aten_ops::native::cpu::best_paths)

}  // namespace at::native
