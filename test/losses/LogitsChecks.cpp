#include "test/losses/LogitsChecks.h"

#include <ATen/OpMathType.h>
#include <torch/csrc/autograd/autograd.h>

#include "aten_ops/losses.h"
#include "test/support/Derivatives.h"

namespace aten_ops::test {

void Verdicts::add(const char* what, const at::Tensor& actual, at::ScalarType dtype,
                   const Expected& expected) {
  if (first_failure) {
    first_failure = actual.scalar_type() == dtype
                        ? matches(actual.detach(), expected)
                        : testing::AssertionFailure() << "got " << actual.scalar_type();
    first_failure << " in " << what;
  }
}

std::array<std::vector<at::Tensor>, 2> Verdicts::add_tokens(
    const std::array<at::Tensor, 3>& results, at::ScalarType dtype,
    const std::array<Expected, 4>& expected, const std::vector<at::Tensor>& grads) {
  constexpr std::array kNames{"the log-probabilities", "the entropy", "the logsumexp"};
  std::array<std::vector<at::Tensor>, 2> used;
  for (size_t i = 0; i < results.size(); ++i) {
    add(kNames.at(i), results.at(i), at::toOpMathType(dtype), expected.at(i));
    if (grads[i].defined()) {
      used[0].push_back(results.at(i));
      used[1].push_back(grads[i]);
    }
  }
  return used;
}

Check cross_entropy_check(const at::Tensor& logits, const at::Tensor& target,
                          const reference::LossOptions& options, const at::Tensor& grad) {
  return [=, expected = reference::cross_entropy(logits, target, options, grad)] {
    const at::Tensor x = leaf(logits);
    const at::Tensor soft = target.is_floating_point() ? leaf(target) : at::Tensor();
    const at::Tensor loss =
        cross_entropy(x, soft.defined() ? soft : target, options.weight, options.ignore_index,
                      options.reduction, options.smoothing, options.z_loss, options.softcap);
    const std::vector<at::Tensor> actual = gradients(loss, {x, soft}, grad);
    Verdicts verdicts;
    verdicts.add("the loss", loss, at::toOpMathType(x.scalar_type()), expected.loss);
    verdicts.add("the logits' gradient", actual[0].contiguous(), x.scalar_type(),
                 expected.of_logits);
    if (soft.defined()) {
      verdicts.add("the target's gradient", actual[1].contiguous(), soft.scalar_type(),
                   expected.of_target);
    }
    return verdicts.first_failure;
  };
}

Check token_log_probs_check(const at::Tensor& logits, const at::Tensor& index,
                            const reference::TokenOptions& options,
                            const std::vector<at::Tensor>& grads) {
  return [=, expected = reference::token_log_probs(logits, index, options, grads)] {
    const at::Tensor x = leaf(logits);
    const auto [log_probs, entropy, logsumexp] =
        token_log_probs(x, index, options.ignore_index, options.temperature, options.softcap);
    Verdicts verdicts;
    const auto [used, incoming] =
        verdicts.add_tokens({log_probs, entropy, logsumexp}, x.scalar_type(), expected, grads);
    verdicts.add("the gradient", torch::autograd::grad(used, {x}, incoming)[0], x.scalar_type(),
                 expected[3]);
    return verdicts.first_failure;
  };
}

}  // namespace aten_ops::test
