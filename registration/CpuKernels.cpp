// Compiled once per instruction set, like the kernels that it binds.

#include "dispatch/CaptureStub.h"
#include "dispatch/Stubs.h"
#include "native/cpu/ChainKernels.h"
#include "native/cpu/Kernels.h"
#include "native/cpu/MatrixExpKernels.h"

namespace at::native {

namespace kernels = aten_ops::native::cpu;

// Plain REGISTER_DISPATCH would bind a null AVX-512 kernel.
ALSO_REGISTER_AVX512_DISPATCH(aten_ops_softmax_stub, &kernels::softmax)
ALSO_REGISTER_AVX512_DISPATCH(aten_ops_softmax_backward_stub, &kernels::softmax_backward)
ALSO_REGISTER_AVX512_DISPATCH(aten_ops_logsumexp_stub, &kernels::logsumexp)
ALSO_REGISTER_AVX512_DISPATCH(aten_ops_logsumexp_backward_stub, &kernels::logsumexp_backward)
ALSO_REGISTER_AVX512_DISPATCH(aten_ops_multi_margin_loss_stub, &kernels::multi_margin_loss)
ALSO_REGISTER_AVX512_DISPATCH(aten_ops_multi_margin_loss_backward_stub,
                              &kernels::multi_margin_loss_backward)
ALSO_REGISTER_AVX512_DISPATCH(aten_ops_class_sums_stub, &kernels::class_sums)
ALSO_REGISTER_AVX512_DISPATCH(aten_ops_row_sum_stub, &kernels::row_sum)
ALSO_REGISTER_AVX512_DISPATCH(aten_ops_linear_combination_stub, &kernels::linear_combination)
ALSO_REGISTER_AVX512_DISPATCH(aten_ops_inner_products_stub, &kernels::inner_products)
ALSO_REGISTER_AVX512_DISPATCH(aten_ops_gemm_stub, nullptr)
ALSO_REGISTER_AVX512_DISPATCH(aten_ops_log_matmul_stub, &kernels::log_matmul)
ALSO_REGISTER_AVX512_DISPATCH(aten_ops_log_matmul_backward_stub, &kernels::log_matmul_backward)
ALSO_REGISTER_AVX512_DISPATCH(aten_ops_max_matmul_stub, &kernels::max_matmul)
ALSO_REGISTER_AVX512_DISPATCH(aten_ops_max_matmul_backward_stub, &kernels::max_matmul_backward)
ALSO_REGISTER_AVX512_DISPATCH(aten_ops_small_exp_stub, &kernels::small_exp)
ALSO_REGISTER_AVX512_DISPATCH(aten_ops_restore_triangles_stub, &kernels::restore_triangles)
ALSO_REGISTER_AVX512_DISPATCH(aten_ops_chain_stage_stub, &kernels::chain_stage)
ALSO_REGISTER_AVX512_DISPATCH(aten_ops_chain_sweep_stub, &kernels::chain_sweep)
ALSO_REGISTER_AVX512_DISPATCH(aten_ops_is_capturing_stub, [](c10::Device) { return false; })

}  // namespace at::native
