#pragma once

#include "dispatch/Stub.h"

namespace aten_ops::native {

struct LinearCall;
struct LinearStage;
struct LogitsCall;
struct MarginCall;
struct TileWork;

// Rows: loss (per row), scores, target (per row). With `add_parts` there is no output, and the
// losses go into a sum.
using MultiMarginLossKernel = void(const Rows& rows, const MarginCall& call, AddParts add_parts);

// Rows: the scores' gradient, scores, and per row: target, the loss's gradient, and if it is
// wanted, a second output: what the row adds to its class's weight's gradient, in the compute type.
using MultiMarginLossBackwardKernel = void(const Rows& rows, const MarginCall& call);

// For each class, the sum of the float32 or float64 `terms` whose int64 `target` names it. Both are
// contiguous, and the targets are in range.
using ClassSumsKernel = void(const at::TensorBase& terms, const at::TensorBase& target,
                             int64_t classes, AddParts add_parts);

// Rows: see LogitOperand. One measures the logits, and the other writes their gradient.
using LogitsKernel = void(const Rows& rows, const LogitsCall& call);

// One row: the total, the losses and their counts. The sum of those goes to `count`.
using TotalLossKernel = void(const Rows& rows, void* count, bool is_mean);

// The work of the linear losses on each token, apart from its logits.
using LinearStageKernel = void(const LinearCall& call, const LinearStage& stage);

// Their work on the logits of some classes. One kernel is given those. The other, which is CUDA
// only, computes them.
using LogitTilesKernel = void(const LinearCall& call, const TileWork& work);

// CUDA only. Whether that one can run on the current stream of `device`.
using CanFuseKernel = bool(c10::Device device);

}  // namespace aten_ops::native

namespace at::native {

DECLARE_DISPATCH(aten_ops::native::MultiMarginLossKernel*, aten_ops_multi_margin_loss_stub)
DECLARE_DISPATCH(aten_ops::native::MultiMarginLossBackwardKernel*,
                 aten_ops_multi_margin_loss_backward_stub)
DECLARE_DISPATCH(aten_ops::native::ClassSumsKernel*, aten_ops_class_sums_stub)
DECLARE_DISPATCH(aten_ops::native::LogitsKernel*, aten_ops_measure_logits_stub)
DECLARE_DISPATCH(aten_ops::native::LogitsKernel*, aten_ops_logit_gradient_stub)
DECLARE_DISPATCH(aten_ops::native::TotalLossKernel*, aten_ops_total_loss_stub)
DECLARE_DISPATCH(aten_ops::native::LinearStageKernel*, aten_ops_linear_stage_stub)
DECLARE_DISPATCH(aten_ops::native::LogitTilesKernel*, aten_ops_given_tiles_stub)
DECLARE_DISPATCH(aten_ops::native::LogitTilesKernel*, aten_ops_fused_tiles_stub)
DECLARE_DISPATCH(aten_ops::native::CanFuseKernel*, aten_ops_can_fuse_stub)

}  // namespace at::native
