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

/// cross_entropy of the logits linear(input, linear_weight, linear_bias), after the softcap and
/// then the temperature, for `input` (..., H), `linear_weight` (V, H) and indices `target` (...).
/// The logits are never rounded to 16 bits. Beyond its gradients and a few numbers a token, a call
/// holds at most `workspace` bytes, by default 2 GiB.
ATEN_OPS_API at::Tensor linear_cross_entropy(
    const at::Tensor& input, const at::Tensor& linear_weight, const at::Tensor& target,
    const std::optional<at::Tensor>& linear_bias = std::nullopt,
    const std::optional<at::Tensor>& weight = std::nullopt, int64_t ignore_index = -100,
    std::string_view reduction = "mean", double label_smoothing = 0.0, double z_loss = 0.0,
    double temperature = 1.0, std::optional<double> softcap = std::nullopt,
    std::optional<int64_t> workspace = std::nullopt);

/// token_log_probs of such logits, in the same way.
ATEN_OPS_API std::tuple<at::Tensor, at::Tensor, at::Tensor> linear_token_log_probs(
    const at::Tensor& input, const at::Tensor& linear_weight, const at::Tensor& index,
    const std::optional<at::Tensor>& linear_bias = std::nullopt, int64_t ignore_index = -100,
    double temperature = 1.0, std::optional<double> softcap = std::nullopt,
    std::optional<int64_t> workspace = std::nullopt);

}  // namespace aten_ops
