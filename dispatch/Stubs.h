#pragma once

#include <ATen/native/DispatchStub.h>

#include "native/core/SumOfParts.h"

namespace at {
class TensorBase;
}

namespace aten_ops::native {

struct MarginCall;
struct MatrixProducts;
struct Rows;

// Rows: output, input. The output has the input's dtype, or float32 for a 16-bit input.
using SoftmaxKernel = void(const Rows& rows, bool is_log);
// Rows: the input's gradient, the output's gradient, the output. Dtypes as in the forward pass.
using SoftmaxBackwardKernel = void(const Rows& rows, bool is_log);
// Rows: result (per row), input.
using LogSumExpKernel = void(const Rows& rows);
// Rows: the input's gradient, the input, the result's gradient (per row).
using LogSumExpBackwardKernel = void(const Rows& rows);
// Rows: loss (per row), scores, target (per row). With `add_parts` there is no output, and the
// losses go into a sum.
using MultiMarginLossKernel = void(const Rows& rows, const MarginCall& call, AddParts add_parts);
// Rows: the scores' gradient, scores, and per row: target, the loss's gradient, and if it is
// wanted, a second output: what the row adds to its class's weight's gradient, in the compute type.
using MultiMarginLossBackwardKernel = void(const Rows& rows, const MarginCall& call);
// For each class, the sum of the float32 or float64 `terms` whose int64 `target` names it. Both are
// contiguous, and the targets are in range.
using ClassSumsKernel = void(const at::TensorBase& terms, const at::TensorBase& target,
                             int64_t classes, AddParts add_parts);
// Rows: sum / divisor (per row, in any floating dtype), float32 or float64 terms.
using RowSumKernel = void(const Rows& rows, int64_t divisor);
// Rows: output, input. Each output row is `coefficients` times the input row.
using LinearCombinationKernel = void(const Rows& rows, const at::TensorBase& coefficients);
// a (m, k) times the conjugate transpose of b (n, k), in parts along k. Neither is an integer.
using InnerProductsKernel = void(const at::TensorBase& a, const at::TensorBase& b,
                                 AddParts add_parts);
// out = a b, or out += a b, for a batch of matrices; CUDA alone has it. `out` is contiguous, and
// has the dtype of a and b or their compute type. They have dense rows or columns, and in the
// second case may be conjugate views.
using GemmKernel = void(const at::TensorBase& out, const at::TensorBase& a, const at::TensorBase& b,
                        bool accumulates);
// Products: out, a, b, and the record if backward is to follow. Only CUDA takes 16-bit types.
using LogMatmulKernel = void(const MatrixProducts& products, bool is_direct_only);
// Products: every operand, but for a gradient that is not wanted.
using LogMatmulBackwardKernel = void(const MatrixProducts& products);
// Products: out, a, b, and the indices as the record. Only CUDA takes 16-bit types.
using MaxMatmulKernel = void(const MatrixProducts& products);
// Products: the record, and the gradients.
using MaxMatmulBackwardKernel = void(const MatrixProducts& products);

}  // namespace aten_ops::native

// ATen's macros work only in its namespace; the prefix keeps our names clear of its own.
namespace at::native {

DECLARE_DISPATCH(aten_ops::native::SoftmaxKernel*, aten_ops_softmax_stub)
DECLARE_DISPATCH(aten_ops::native::SoftmaxBackwardKernel*, aten_ops_softmax_backward_stub)
DECLARE_DISPATCH(aten_ops::native::LogSumExpKernel*, aten_ops_logsumexp_stub)
DECLARE_DISPATCH(aten_ops::native::LogSumExpBackwardKernel*, aten_ops_logsumexp_backward_stub)
DECLARE_DISPATCH(aten_ops::native::MultiMarginLossKernel*, aten_ops_multi_margin_loss_stub)
DECLARE_DISPATCH(aten_ops::native::MultiMarginLossBackwardKernel*,
                 aten_ops_multi_margin_loss_backward_stub)
DECLARE_DISPATCH(aten_ops::native::ClassSumsKernel*, aten_ops_class_sums_stub)
DECLARE_DISPATCH(aten_ops::native::RowSumKernel*, aten_ops_row_sum_stub)
DECLARE_DISPATCH(aten_ops::native::LinearCombinationKernel*, aten_ops_linear_combination_stub)
DECLARE_DISPATCH(aten_ops::native::InnerProductsKernel*, aten_ops_inner_products_stub)
DECLARE_DISPATCH(aten_ops::native::GemmKernel*, aten_ops_gemm_stub)
DECLARE_DISPATCH(aten_ops::native::LogMatmulKernel*, aten_ops_log_matmul_stub)
DECLARE_DISPATCH(aten_ops::native::LogMatmulBackwardKernel*, aten_ops_log_matmul_backward_stub)
DECLARE_DISPATCH(aten_ops::native::MaxMatmulKernel*, aten_ops_max_matmul_stub)
DECLARE_DISPATCH(aten_ops::native::MaxMatmulBackwardKernel*, aten_ops_max_matmul_backward_stub)

}  // namespace at::native
