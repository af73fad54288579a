#pragma once

#include <functional>

#include "test/losses/LogitsReference.h"

namespace aten_ops::test {

// Runs an operator and its backward, and holds both to the reference. It can be called under
// several plans, for one run of the reference.
using Check = std::function<testing::AssertionResult()>;

struct Verdicts {
  testing::AssertionResult first_failure = testing::AssertionSuccess();

  void add(const char* what, const at::Tensor& actual, at::ScalarType dtype,
           const Expected& expected);
  // The three results for logits of `dtype`. It returns those that have a gradient, and those.
  std::array<std::vector<at::Tensor>, 2> add_tokens(const std::array<at::Tensor, 3>& results,
                                                    at::ScalarType dtype,
                                                    const std::array<Expected, 4>& expected,
                                                    const std::vector<at::Tensor>& grads);
};

// `grad` is that of the loss.
Check cross_entropy_check(const at::Tensor& logits, const at::Tensor& target,
                          const reference::LossOptions& options, const at::Tensor& grad);

// At least one of the three `grads` is defined.
Check token_log_probs_check(const at::Tensor& logits, const at::Tensor& index,
                            const reference::TokenOptions& options,
                            const std::vector<at::Tensor>& grads);

}  // namespace aten_ops::test
