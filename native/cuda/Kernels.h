#pragma once

#include "dispatch/CoreStubs.h"

namespace aten_ops::native::cuda {

RowSumKernel row_sum;
GemmKernel gemm;
IsCapturingKernel is_capturing;
MissingCodeKernel missing_code;

}  // namespace aten_ops::native::cuda
