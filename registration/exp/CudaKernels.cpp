#include "native/exp/cuda/Kernels.h"

namespace at::native {

REGISTER_CUDA_DISPATCH(aten_ops_small_exp_stub, &aten_ops::native::cuda::small_exp)
REGISTER_CUDA_DISPATCH(aten_ops_line_patterns_stub, &aten_ops::native::cuda::line_patterns)
REGISTER_CUDA_DISPATCH(aten_ops_mend_squarings_stub, &aten_ops::native::cuda::mend_squarings)

}  // namespace at::native
