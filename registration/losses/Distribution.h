#pragma once

#include <ATen/core/Tensor.h>

#include <optional>

// The derivatives of cross_entropy and token_log_probs that have no kernel, composed from
// differentiable operators in the compute type.
namespace aten_ops::autograd {

// a * b, where 0 times an infinite or NaN b is 0.
at::Tensor times(const at::Tensor& a, const at::Tensor& b);

// What the logits along `dim` give. The last two keep `dim`, and any may be undefined.
struct Outputs {
  at::Tensor log_probs;  // of every class
  at::Tensor entropy;
  at::Tensor logsumexp;
};

class Distribution {
 public:
  Distribution(const at::Tensor& logits, int64_t dim, double temperature,
               std::optional<double> softcap);

  const at::Tensor& log_probs() const { return log_probs_; }
  at::Tensor logsumexp() const;

  // The outputs' tangents, for the logits' tangent `u`.
  Outputs along(const at::Tensor& u) const;

  // The logits' gradient, for the outputs' gradients.
  at::Tensor gradient(const Outputs& grads) const;

  // How that changes along `u`. `tangents` is along(u).
  at::Tensor hessian_times(const Outputs& grads, const at::Tensor& u,
                           const Outputs& tangents) const;

  at::Tensor sum(const at::Tensor& tensor) const { return tensor.sum(dim_, /*keepdim=*/true); }

 private:
  at::Tensor sloped(const at::Tensor& tensor) const;
  // log p + entropy, with any finite value where p is 0.
  at::Tensor centred() const;
  // A value's gradient is that of its own log-probability, plus p times this.
  at::Tensor factor(const Outputs& grads) const;

  int64_t dim_;
  double temperature_;
  std::optional<double> softcap_;
  at::Tensor ratios_;  // the logits over the softcap
  at::Tensor capped_;
  at::Tensor log_probs_;
};

}  // namespace aten_ops::autograd
