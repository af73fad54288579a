#include "registration/losses/Distribution.h"

#include <ATen/TensorOperators.h>

#include "dispatch/Operator.h"
#include "registration/Differentiable.h"

namespace aten_ops::autograd {
namespace {

// In the compute type.
at::Tensor wide_log_softmax(const at::Tensor& values, int64_t dim) {
  static const auto op =
      find_operator<at::Tensor(const at::Tensor&, std::optional<int64_t>,
                               std::optional<at::ScalarType>)>("aten_ops::log_softmax");
  return op.call(values, dim, at::toOpMathType(values.scalar_type()));
}

}  // namespace

at::Tensor times(const at::Tensor& a, const at::Tensor& b) {
  // Where `a` is 0, its own derivative is still b.
  return is_differentiated(a, b) ? a * b.where(a != 0, b.nan_to_num(0, 0, 0))
                                 : (a * b).masked_fill(a == 0, 0);
}

Distribution::Distribution(const at::Tensor& logits, int64_t dim, double temperature,
                           std::optional<double> softcap)
    : dim_(dim), temperature_(temperature), softcap_(softcap), capped_(logits) {
  const at::ScalarType wide = at::toOpMathType(logits.scalar_type());
  at::Tensor values = logits;
  if (softcap) {
    // tanh is flat long before, and further out the square of cosh overflows.
    const at::Tensor x = logits.to(at::kDouble).clamp(-40 * *softcap, 40 * *softcap);
    const at::Tensor ratios = x / *softcap;
    ratios_ = ratios.to(wide);
    capped_ = ratios_.tanh() * *softcap;
    // Less the largest, without the roundings of two values of tanh, which would show in small
    // probabilities.
    const at::Tensor top = x.detach().amax(dim, /*keepdim=*/true);
    values = ((x - top) / *softcap).sinh() / ratios.cosh() * (*softcap / (top / *softcap).cosh());
  }
  log_probs_ = wide_log_softmax(values, dim);
  if (temperature != 1) {
    // Dividing the logits themselves would round at their magnitude.
    log_probs_ = wide_log_softmax(log_probs_ / temperature, dim);
  }
  log_probs_ = log_probs_.to(wide);
}

at::Tensor Distribution::logsumexp() const {
  static const auto op =
      find_operator<at::Tensor(const at::Tensor&, at::OptionalIntArrayRef, bool)>(
          "aten_ops::logsumexp");
  return op.call(widen(capped_) / temperature_, dim_, /*keepdim=*/true);
}

Outputs Distribution::along(const at::Tensor& u) const {
  const at::Tensor p = log_probs_.exp();
  const at::Tensor values = sloped(widen(u));
  // A common shift changes no probability, and this one keeps a peak's tangent from cancelling.
  const at::Tensor shift = sum(values.where(p > 0.75, 0));
  const at::Tensor shifted = values - shift;
  const at::Tensor mean = sum(p * shifted);
  const at::Tensor log_probs = shifted - mean;
  return {log_probs, -sum(p * log_probs * centred()), shift + mean};
}

at::Tensor Distribution::gradient(const Outputs& grads) const {
  return sloped(plus(grads.log_probs, log_probs_.exp() * factor(grads)));
}

at::Tensor Distribution::hessian_times(const Outputs& grads, const at::Tensor& u,
                                       const Outputs& tangents) const {
  at::Tensor change = tangents.log_probs * factor(grads);
  if (grads.entropy.defined()) {
    change = change - grads.entropy * (tangents.log_probs + tangents.entropy);
  }
  const at::Tensor result = sloped(log_probs_.exp() * change);
  return softcap_ ? result - (2 / *softcap_) * ratios_.tanh() * u * gradient(grads) : result;
}

at::Tensor Distribution::sloped(const at::Tensor& tensor) const {
  const at::Tensor scaled = temperature_ == 1 ? tensor : tensor / temperature_;
  return softcap_ ? scaled / ratios_.cosh().square() : scaled;
}

at::Tensor Distribution::centred() const {
  const at::Tensor finite = log_probs_.clamp_min(-1024);
  return finite - sum(finite.exp() * finite);
}

at::Tensor Distribution::factor(const Outputs& grads) const {
  const at::Tensor of_log_probs = grads.log_probs.defined() ? -sum(grads.log_probs) : at::Tensor();
  const at::Tensor of_entropy = grads.entropy.defined() ? -grads.entropy * centred() : at::Tensor();
  return plus(plus(of_log_probs, grads.logsumexp), of_entropy);
}

}  // namespace aten_ops::autograd
