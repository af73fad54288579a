#pragma once

#include "dispatch/Stubs.h"

namespace aten_ops::native::cuda {

SoftmaxKernel softmax;
SoftmaxBackwardKernel softmax_backward;
LogSumExpKernel logsumexp;
LogSumExpBackwardKernel logsumexp_backward;
MultiMarginLossKernel multi_margin_loss;
MultiMarginLossBackwardKernel multi_margin_loss_backward;
ClassSumsKernel class_sums;
RowSumKernel row_sum;
LinearCombinationKernel linear_combination;
InnerProductsKernel inner_products;
GemmKernel gemm;
LogMatmulKernel log_matmul;
LogMatmulBackwardKernel log_matmul_backward;
MaxMatmulKernel max_matmul;
MaxMatmulBackwardKernel max_matmul_backward;

}  // namespace aten_ops::native::cuda
