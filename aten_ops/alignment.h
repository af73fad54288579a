#pragma once

#include <ATen/core/Tensor.h>

#include <optional>
#include <string_view>
#include <tuple>

#include "aten_ops/export.h"

/// Sums and maxima over the alignments of B targets with their frames. Targets and lengths are
/// int64 or int32, and may be on the CPU. Whatever lies past a length is padding, and affects no
/// result.
///
/// With `normalize`, a loss applies log_softmax itself, so it takes logits or log-probabilities. A
/// target that no path spells has the loss inf and the gradient 0. The losses have first-order
/// gradients only. Losses and scores of 16-bit inputs are float32.
namespace aten_ops {

/// Connectionist temporal classification, as torch::ctc_loss. `logits` is (T, B, V), or (T, V) for
/// one sequence. `targets` is (B, U), or all labels in one vector. "mean" first divides each loss
/// by its number of labels.
ATEN_OPS_API at::Tensor ctc_loss(const at::Tensor& logits, const at::Tensor& targets,
                                 const at::Tensor& input_lengths, const at::Tensor& target_lengths,
                                 int64_t blank = 0, std::string_view reduction = "mean",
                                 bool zero_infinity = false, bool normalize = true);

/// The label at each frame of the best CTC path (B, T), and that label's score. `log_probs` is
/// (B, T, V) and `targets` (B, U), or both lack B. Padding gets -1 and 0, and a sequence that
/// cannot be aligned -1 and -inf. In a tie, the path that is furthest along at the last frame where
/// they differ wins.
ATEN_OPS_API std::tuple<at::Tensor, at::Tensor> forced_align(
    const at::Tensor& log_probs, const at::Tensor& targets,
    const std::optional<at::Tensor>& input_lengths = {},
    const std::optional<at::Tensor>& target_lengths = {}, int64_t blank = 0);

/// The RNN transducer's loss. `logits` is (B, T, U + 1, V) and `targets` (B, U). A negative `blank`
/// counts from the last class.
ATEN_OPS_API at::Tensor rnnt_loss(const at::Tensor& logits, const at::Tensor& targets,
                                  const at::Tensor& logit_lengths, const at::Tensor& target_lengths,
                                  int64_t blank = -1, std::string_view reduction = "mean",
                                  bool normalize = true);

}  // namespace aten_ops
