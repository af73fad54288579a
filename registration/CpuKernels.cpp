// Compiled once per instruction set, like the kernels that it binds.

#include "dispatch/CaptureStub.h"
#include "dispatch/Stubs.h"
#include "native/chain/cpu/Kernels.h"
#include "native/cpu/Kernels.h"
#include "native/exp/cpu/Kernels.h"

namespace at::native {

namespace kernels = aten_ops::native::cpu;

#ifdef HAVE_AVX512_CPU_DEFINITION
// Plain REGISTER_DISPATCH would bind a null AVX-512 kernel.
#define ATEN_OPS_BIND ALSO_REGISTER_AVX512_DISPATCH
#else
// The one build serves each instruction set that libtorch tells apart, such as SVE.
#define ATEN_OPS_BIND REGISTER_ALL_CPU_DISPATCH
#endif

ATEN_OPS_BIND(aten_ops_softmax_stub, &kernels::softmax)
ATEN_OPS_BIND(aten_ops_softmax_backward_stub, &kernels::softmax_backward)
ATEN_OPS_BIND(aten_ops_logsumexp_stub, &kernels::logsumexp)
ATEN_OPS_BIND(aten_ops_logsumexp_backward_stub, &kernels::logsumexp_backward)
ATEN_OPS_BIND(aten_ops_multi_margin_loss_stub, &kernels::multi_margin_loss)
ATEN_OPS_BIND(aten_ops_multi_margin_loss_backward_stub, &kernels::multi_margin_loss_backward)
ATEN_OPS_BIND(aten_ops_class_sums_stub, &kernels::class_sums)
ATEN_OPS_BIND(aten_ops_row_sum_stub, &kernels::row_sum)
ATEN_OPS_BIND(aten_ops_linear_combination_stub, &kernels::linear_combination)
ATEN_OPS_BIND(aten_ops_inner_products_stub, &kernels::inner_products)
ATEN_OPS_BIND(aten_ops_gemm_stub, nullptr)
ATEN_OPS_BIND(aten_ops_log_matmul_stub, &kernels::log_matmul)
ATEN_OPS_BIND(aten_ops_log_matmul_backward_stub, &kernels::log_matmul_backward)
ATEN_OPS_BIND(aten_ops_max_matmul_stub, &kernels::max_matmul)
ATEN_OPS_BIND(aten_ops_max_matmul_backward_stub, &kernels::max_matmul_backward)
ATEN_OPS_BIND(aten_ops_small_exp_stub, &kernels::small_exp)
ATEN_OPS_BIND(aten_ops_restore_triangles_stub, &kernels::restore_triangles)
ATEN_OPS_BIND(aten_ops_chain_stage_stub, &kernels::chain_stage)
ATEN_OPS_BIND(aten_ops_chain_sweep_stub, &kernels::chain_sweep)
ATEN_OPS_BIND(aten_ops_is_capturing_stub, [](c10::Device) { return false; })

}  // namespace at::native
