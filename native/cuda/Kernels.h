#pragma once

#include "dispatch/CoreStubs.h"

namespace aten_ops::native::cuda {

RowSumKernel row_sum;
GemmKernel gemm;
IsCapturingKernel is_capturing;

}  // namespace aten_ops::native::cuda
