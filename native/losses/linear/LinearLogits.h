#pragma once

#include <ATen/core/Tensor.h>

// The private operators behind linear_cross_entropy and linear_token_log_probs. Each _meta function
// checks the arguments and allocates the results.
namespace aten_ops::native {

// For each token: the log-probability of its index; the entropy; the logsumexp; and the smoothing,
// which is the sum of each class's -log p times its entry of `shares`. Then, for backward: the
// records, and the weights of the first `kept` classes. Without `kept`, the workspace need not hold
// a backward.
using LinearResults =
    std::tuple<at::Tensor, at::Tensor, at::Tensor, at::Tensor, at::Tensor, at::Tensor>;
using LinearLogits = LinearResults(const at::Tensor& input, const at::Tensor& weight,
                                   const std::optional<at::Tensor>& bias, const at::Tensor& index,
                                   const std::optional<at::Tensor>& shares, int64_t ignore_index,
                                   double temperature, std::optional<double> softcap, bool is_loss,
                                   std::optional<int64_t> workspace,
                                   std::optional<c10::SymInt> kept);
LinearLogits linear_logits_meta, linear_logits;

// The gradients of the input, the weight and the bias, from any of those of the four results.
using LinearLogitsBackward = std::tuple<at::Tensor, at::Tensor, at::Tensor>(
    const std::optional<at::Tensor>& grad_log_probs, const std::optional<at::Tensor>& grad_entropy,
    const std::optional<at::Tensor>& grad_logsumexp,
    const std::optional<at::Tensor>& grad_smoothing, const at::Tensor& record,
    const at::Tensor& kept, const at::Tensor& input, const at::Tensor& weight,
    const std::optional<at::Tensor>& bias, const at::Tensor& index,
    const std::optional<at::Tensor>& shares, int64_t ignore_index, double temperature,
    std::optional<double> softcap, bool is_loss, std::optional<int64_t> workspace,
    std::array<bool, 3> wanted);
LinearLogitsBackward linear_logits_backward_meta, linear_logits_backward;

}  // namespace aten_ops::native
