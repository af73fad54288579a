#pragma once

#include <optional>

#include "test/support/Bounds.h"

// cross_entropy and token_log_probs as plain loops in long double, with the bounds they promise.
namespace aten_ops::test::reference {

struct LossOptions {
  at::Tensor weight{};
  int64_t ignore_index = -100;
  const char* reduction = "mean";
  double smoothing = 0;
  double z_loss = 0;
  std::optional<double> softcap{};
  double temperature = 1;  // which only the linear loss has
};

struct ExpectedLoss {
  Expected loss;
  Expected of_logits;
  Expected of_target;  // if it is probabilities
};

// `grad` is that of the loss.
ExpectedLoss cross_entropy(const at::Tensor& self, const at::Tensor& target,
                           const LossOptions& options, const at::Tensor& grad);

struct TokenOptions {
  int64_t ignore_index = -100;
  double temperature = 1;
  std::optional<double> softcap{};
};

// The three results, and the logits' gradient for theirs, which may be undefined.
std::array<Expected, 4> token_log_probs(const at::Tensor& self, const at::Tensor& index,
                                        const TokenOptions& options, at::TensorList grads);

}  // namespace aten_ops::test::reference
