#pragma once

#include "dispatch/Stub.h"

namespace aten_ops::native {

// Products: out, a, b, and the record if backward is to follow. Only CUDA takes 16-bit types.
using LogMatmulKernel = void(const MatrixProducts& products, bool is_direct_only);

// Products: every operand, but for a gradient that is not wanted.
using LogMatmulBackwardKernel = void(const MatrixProducts& products);

// CUDA only. Products: every operand. It writes the tangent of out to kGrad, from those of a and b
// in kGradA and kGradB.
using LogMatmulTangentKernel = void(const MatrixProducts& products);

// Products: out, a, b, and the indices as the record. Only CUDA takes 16-bit types.
using MaxMatmulKernel = void(const MatrixProducts& products);

// Products: the record, and the gradients.
using MaxMatmulBackwardKernel = void(const MatrixProducts& products);

}  // namespace aten_ops::native

namespace at::native {

DECLARE_DISPATCH(aten_ops::native::LogMatmulKernel*, aten_ops_log_matmul_stub)
DECLARE_DISPATCH(aten_ops::native::LogMatmulBackwardKernel*, aten_ops_log_matmul_backward_stub)
DECLARE_DISPATCH(aten_ops::native::LogMatmulTangentKernel*, aten_ops_log_matmul_tangent_stub)
DECLARE_DISPATCH(aten_ops::native::MaxMatmulKernel*, aten_ops_max_matmul_stub)
DECLARE_DISPATCH(aten_ops::native::MaxMatmulBackwardKernel*, aten_ops_max_matmul_backward_stub)

}  // namespace at::native
