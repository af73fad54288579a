#include "native/sampling/cuda/Kernels.h"

namespace at::native {

REGISTER_CUDA_DISPATCH(aten_ops_sampling_stub, &aten_ops::native::cuda::sample_rows)

}  // namespace at::native
