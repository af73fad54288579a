#include "native/exp/cuda/Kernels.h"

namespace at::native {

REGISTER_CUDA_DISPATCH(aten_ops_small_exp_stub, &aten_ops::native::cuda::small_exp)
REGISTER_CUDA_DISPATCH(aten_ops_restore_triangles_stub, &aten_ops::native::cuda::restore_triangles)

}  // namespace at::native
