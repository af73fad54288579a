#pragma once

#include "dispatch/SoftmaxStubs.h"

namespace aten_ops::native::cuda {

SoftmaxKernel softmax;
SoftmaxBackwardKernel softmax_backward;
LogSumExpKernel logsumexp;
LogSumExpBackwardKernel logsumexp_backward;

}  // namespace aten_ops::native::cuda
