#pragma once

#include "dispatch/LossesStubs.h"

namespace aten_ops::native::cpu::inline CPU_CAPABILITY {

MultiMarginLossKernel multi_margin_loss;
MultiMarginLossBackwardKernel multi_margin_loss_backward;
ClassSumsKernel class_sums;
LogitsKernel measure_logits;
LogitsKernel logit_gradient;
TotalLossKernel total_loss;
LinearStageKernel linear_stage;
LogitTilesKernel given_tiles;

}  // namespace aten_ops::native::cpu::inline CPU_CAPABILITY
