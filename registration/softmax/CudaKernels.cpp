#include "native/softmax/cuda/Kernels.h"

namespace at::native {

REGISTER_CUDA_DISPATCH(aten_ops_softmax_stub, &aten_ops::native::cuda::softmax)
REGISTER_CUDA_DISPATCH(aten_ops_softmax_backward_stub, &aten_ops::native::cuda::softmax_backward)
REGISTER_CUDA_DISPATCH(aten_ops_logsumexp_stub, &aten_ops::native::cuda::logsumexp)
REGISTER_CUDA_DISPATCH(aten_ops_logsumexp_backward_stub,
                       &aten_ops::native::cuda::logsumexp_backward)

}  // namespace at::native
