#pragma once

#include "dispatch/CoreStubs.h"

namespace aten_ops::native::cpu::inline CPU_CAPABILITY {

RowSumKernel row_sum;
GemmKernel gemm;
CombineSlicesKernel combine_slices;

}  // namespace aten_ops::native::cpu::inline CPU_CAPABILITY
