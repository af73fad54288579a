#pragma once

#include "dispatch/ProductsStubs.h"

namespace aten_ops::native::cuda {

LogMatmulKernel log_matmul;
LogMatmulBackwardKernel log_matmul_backward;
LogMatmulTangentKernel log_matmul_tangent;
MaxMatmulKernel max_matmul;
MaxMatmulBackwardKernel max_matmul_backward;

}  // namespace aten_ops::native::cuda
