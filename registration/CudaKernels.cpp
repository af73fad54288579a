#include "dispatch/Stubs.h"
#include "native/chain/cuda/Kernels.h"
#include "native/cuda/Capture.h"
#include "native/cuda/Kernels.h"
#include "native/exp/cuda/Kernels.h"

namespace at::native {

namespace kernels = aten_ops::native::cuda;

REGISTER_CUDA_DISPATCH(aten_ops_softmax_stub, &kernels::softmax)
REGISTER_CUDA_DISPATCH(aten_ops_softmax_backward_stub, &kernels::softmax_backward)
REGISTER_CUDA_DISPATCH(aten_ops_logsumexp_stub, &kernels::logsumexp)
REGISTER_CUDA_DISPATCH(aten_ops_logsumexp_backward_stub, &kernels::logsumexp_backward)
REGISTER_CUDA_DISPATCH(aten_ops_multi_margin_loss_stub, &kernels::multi_margin_loss)
REGISTER_CUDA_DISPATCH(aten_ops_multi_margin_loss_backward_stub,
                       &kernels::multi_margin_loss_backward)
REGISTER_CUDA_DISPATCH(aten_ops_class_sums_stub, &kernels::class_sums)
REGISTER_CUDA_DISPATCH(aten_ops_row_sum_stub, &kernels::row_sum)
REGISTER_CUDA_DISPATCH(aten_ops_linear_combination_stub, &kernels::linear_combination)
REGISTER_CUDA_DISPATCH(aten_ops_inner_products_stub, &kernels::inner_products)
REGISTER_CUDA_DISPATCH(aten_ops_gemm_stub, &kernels::gemm)
REGISTER_CUDA_DISPATCH(aten_ops_log_matmul_stub, &kernels::log_matmul)
REGISTER_CUDA_DISPATCH(aten_ops_log_matmul_backward_stub, &kernels::log_matmul_backward)
REGISTER_CUDA_DISPATCH(aten_ops_max_matmul_stub, &kernels::max_matmul)
REGISTER_CUDA_DISPATCH(aten_ops_max_matmul_backward_stub, &kernels::max_matmul_backward)
REGISTER_CUDA_DISPATCH(aten_ops_small_exp_stub, &kernels::small_exp)
REGISTER_CUDA_DISPATCH(aten_ops_restore_triangles_stub, &kernels::restore_triangles)
REGISTER_CUDA_DISPATCH(aten_ops_chain_stage_stub, &kernels::chain_stage)
REGISTER_CUDA_DISPATCH(aten_ops_chain_sweep_stub, &kernels::chain_sweep)
REGISTER_CUDA_DISPATCH(aten_ops_is_capturing_stub, &kernels::is_capturing)

}  // namespace at::native
