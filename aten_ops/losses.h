#pragma once

#include <ATen/core/Tensor.h>

#include <optional>
#include <string_view>
#include <tuple>

#include "aten_ops/export.h"

namespace aten_ops {

/// The multi-class hinge loss of scores (N, C) or (C). A sample of class y loses
/// weight[y] * sum over j != y of max(0, margin - x[y] + x[j])^p, divided by C.
/// `p` is 1 or 2, and `reduction` is "none", "sum" or "mean".
ATEN_OPS_API at::Tensor multi_margin_loss(const at::Tensor& self, const at::Tensor& target,
                                          int64_t p = 1, double margin = 1.0,
                                          const std::optional<at::Tensor>& weight = std::nullopt,
                                          std::string_view reduction = "mean");

/// The cross-entropy of logits (C), (N, C) or (N, C, d1, ...), as in torch::nn::functional.
/// `target` has a class for each row, or a probability for each logit. With a `softcap` c, a logit
/// x counts as c * tanh(x / c). Each row that is not ignored also loses z_loss * logsumexp^2.
/// 16-bit logits give a float32 loss.
ATEN_OPS_API at::Tensor cross_entropy(const at::Tensor& self, const at::Tensor& target,
                                      const std::optional<at::Tensor>& weight = std::nullopt,
                                      int64_t ignore_index = -100,
                                      std::string_view reduction = "mean",
                                      double label_smoothing = 0.0, double z_loss = 0.0,
                                      std::optional<double> softcap = std::nullopt);

/// For each row of logits (..., V), after the softcap and then the temperature: the log-probability
/// of `index` (...), or 0 if that is ignored; the entropy; and the logsumexp. All three are
/// differentiable, and are float32 for 16-bit logits.
ATEN_OPS_API std::tuple<at::Tensor, at::Tensor, at::Tensor> token_log_probs(
    const at::Tensor& self, const at::Tensor& index, int64_t ignore_index = -100,
    double temperature = 1.0, std::optional<double> softcap = std::nullopt);

}  // namespace aten_ops
