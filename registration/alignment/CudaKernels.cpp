#include "native/alignment/cuda/Kernels.h"

namespace at::native {

REGISTER_CUDA_DISPATCH(aten_ops_lattice_stage_stub, &aten_ops::native::cuda::lattice_stage)
REGISTER_CUDA_DISPATCH(aten_ops_measure_nodes_stub, &aten_ops::native::cuda::measure_nodes)
REGISTER_CUDA_DISPATCH(aten_ops_node_gradient_stub, &aten_ops::native::cuda::node_gradient)
REGISTER_CUDA_DISPATCH(aten_ops_solve_lattices_stub, &aten_ops::native::cuda::solve_lattices)
REGISTER_CUDA_DISPATCH(aten_ops_best_paths_stub, &aten_ops::native::cuda::best_paths)

}  // namespace at::native
