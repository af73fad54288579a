#include "native/chain/cuda/Kernels.h"

namespace at::native {

REGISTER_CUDA_DISPATCH(aten_ops_chain_stage_stub, &aten_ops::native::cuda::chain_stage)
REGISTER_CUDA_DISPATCH(aten_ops_chain_sweep_stub, &aten_ops::native::cuda::chain_sweep)
REGISTER_CUDA_DISPATCH(aten_ops_chain_arc_stage_stub, &aten_ops::native::cuda::chain_arc_stage)
REGISTER_CUDA_DISPATCH(aten_ops_chain_band_sweep_stub, &aten_ops::native::cuda::chain_band_sweep)
REGISTER_CUDA_DISPATCH(aten_ops_chain_max_products_stub,
                       &aten_ops::native::cuda::chain_max_products)

}  // namespace at::native
