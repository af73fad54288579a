#pragma once

#include "dispatch/Stubs.h"

namespace aten_ops::native::cuda {

SoftmaxKernel softmax;
MultiMarginLossKernel multi_margin_loss;
RowSumKernel row_sum;
LinearCombinationKernel linear_combination;
LogMatmulKernel log_matmul;

}  // namespace aten_ops::native::cuda
