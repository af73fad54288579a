#pragma once

#include "dispatch/Stub.h"

namespace aten_ops::native {

// Rows: output, input. The output has the input's dtype, or float32 for a 16-bit input.
using SoftmaxKernel = void(const Rows& rows, bool is_log);

// Rows: the input's gradient, the output's gradient, the output. Dtypes as in the forward pass.
using SoftmaxBackwardKernel = void(const Rows& rows, bool is_log);

// Rows: result (per row), input.
using LogSumExpKernel = void(const Rows& rows);

// Rows: the input's gradient, the input, the result's gradient (per row).
using LogSumExpBackwardKernel = void(const Rows& rows);

}  // namespace aten_ops::native

namespace at::native {

DECLARE_DISPATCH(aten_ops::native::SoftmaxKernel*, aten_ops_softmax_stub)
DECLARE_DISPATCH(aten_ops::native::SoftmaxBackwardKernel*, aten_ops_softmax_backward_stub)
DECLARE_DISPATCH(aten_ops::native::LogSumExpKernel*, aten_ops_logsumexp_stub)
DECLARE_DISPATCH(aten_ops::native::LogSumExpBackwardKernel*, aten_ops_logsumexp_backward_stub)

}  // namespace at::native
