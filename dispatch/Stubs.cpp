#include "dispatch/Stubs.h"

#include "dispatch/CaptureStub.h"
#include "dispatch/ChainStubs.h"
#include "dispatch/ExpStubs.h"

namespace at::native {

DEFINE_DISPATCH(aten_ops_softmax_stub);
DEFINE_DISPATCH(aten_ops_softmax_backward_stub);
DEFINE_DISPATCH(aten_ops_logsumexp_stub);
DEFINE_DISPATCH(aten_ops_logsumexp_backward_stub);
DEFINE_DISPATCH(aten_ops_multi_margin_loss_stub);
DEFINE_DISPATCH(aten_ops_multi_margin_loss_backward_stub);
DEFINE_DISPATCH(aten_ops_class_sums_stub);
DEFINE_DISPATCH(aten_ops_row_sum_stub);
DEFINE_DISPATCH(aten_ops_linear_combination_stub);
DEFINE_DISPATCH(aten_ops_inner_products_stub);
DEFINE_DISPATCH(aten_ops_gemm_stub);
DEFINE_DISPATCH(aten_ops_log_matmul_stub);
DEFINE_DISPATCH(aten_ops_log_matmul_backward_stub);
DEFINE_DISPATCH(aten_ops_max_matmul_stub);
DEFINE_DISPATCH(aten_ops_max_matmul_backward_stub);
DEFINE_DISPATCH(aten_ops_small_exp_stub);
DEFINE_DISPATCH(aten_ops_restore_triangles_stub);
DEFINE_DISPATCH(aten_ops_chain_stage_stub);
DEFINE_DISPATCH(aten_ops_chain_sweep_stub);
DEFINE_DISPATCH(aten_ops_is_capturing_stub);

}  // namespace at::native
