#pragma once

#include <ATen/core/Tensor.h>

// Each _meta function checks the arguments and allocates the results.
namespace aten_ops::native {

// The log-probabilities, the entropy, the logsumexp, and the record for backward.
using TokenLogProbs = std::tuple<at::Tensor, at::Tensor, at::Tensor, at::Tensor>(
    const at::Tensor& self, const at::Tensor& index, int64_t ignore_index, double temperature,
    std::optional<double> softcap);
TokenLogProbs token_log_probs_meta, token_log_probs;

// The gradient of self, from any of those of the first three.
using TokenLogProbsBackward = at::Tensor(const std::optional<at::Tensor>& grad_log_probs,
                                         const std::optional<at::Tensor>& grad_entropy,
                                         const std::optional<at::Tensor>& grad_logsumexp,
                                         const at::Tensor& record, const at::Tensor& self,
                                         const at::Tensor& index, int64_t ignore_index,
                                         double temperature, std::optional<double> softcap);
TokenLogProbsBackward token_log_probs_backward_meta, token_log_probs_backward;

}  // namespace aten_ops::native
