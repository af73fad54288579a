#include "native/chain/cuda/Kernels.h"

namespace at::native {

REGISTER_CUDA_DISPATCH(aten_ops_chain_stage_stub, &aten_ops::native::cuda::chain_stage)
REGISTER_CUDA_DISPATCH(aten_ops_chain_sweep_stub, &aten_ops::native::cuda::chain_sweep)

}  // namespace at::native
