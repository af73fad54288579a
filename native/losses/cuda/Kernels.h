#pragma once

#include "dispatch/LossesStubs.h"

namespace aten_ops::native::cuda {

MultiMarginLossKernel multi_margin_loss;
MultiMarginLossBackwardKernel multi_margin_loss_backward;
ClassSumsKernel class_sums;

}  // namespace aten_ops::native::cuda
