#pragma once

#include "test/losses/LogitsChecks.h"

// The linear losses, held to the references of the plain ones on logits in float64.
namespace aten_ops::test {

struct Layer {
  at::Tensor input;
  at::Tensor weight;
  at::Tensor bias{};
  std::array<bool, 3> is_trained{true, true, true};
  std::optional<int64_t> workspace{};
};

// `grad` is that of the loss.
Check linear_cross_entropy_check(const Layer& layer, const at::Tensor& target,
                                 const reference::LossOptions& options, const at::Tensor& grad);

// At least one of the three `grads` is defined.
Check linear_token_log_probs_check(const Layer& layer, const at::Tensor& index,
                                   const reference::TokenOptions& options,
                                   const std::vector<at::Tensor>& grads);

}  // namespace aten_ops::test
