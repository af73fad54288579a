#include "native/losses/TokenLogProbs.h"

#include <ATen/ops/empty.h>

#include "native/core/Checks.h"
#include "native/losses/LogitRows.h"

namespace aten_ops::native {
namespace {

constexpr const char* kTokenLogProbs = "aten_ops::token_log_probs";
constexpr const char* kTokenLogProbsBackward = "aten_ops::_token_log_probs_backward";

void check_tokens(const char* op, const at::Tensor& self, const at::Tensor& index,
                  double temperature, std::optional<double> softcap) {
  check_logits(op, self, -1);
  check_index_dtype(op, "index", index);
  check_same_device(op, {"index", &index}, {"self", &self});
  check_shape(op, {"index", &index}, shape_of_rows(self, self.dim() - 1));
  check_scale(op, "temperature", temperature);
  check_scale(op, "softcap", softcap);
}

c10::SymDimVector record_shape_for(const at::Tensor& self) {
  return shape_of_record(self, self.dim() - 1, /*is_long=*/true);
}

LogitsCall call_for_tokens(int64_t ignore_index, double temperature, std::optional<double> softcap,
                           const at::Tensor& entropy, const at::Tensor& logsumexp) {
  const auto numbers = [](const at::Tensor& tensor) {
    return const_cast<void*>(data_or_null(tensor));
  };
  return {.is_loss = false,
          .ignore_index = ignore_index,
          .temperature = temperature,
          .softcap = softcap,
          .entropy = numbers(entropy),
          .logsumexp = numbers(logsumexp)};
}

}  // namespace

std::tuple<at::Tensor, at::Tensor, at::Tensor, at::Tensor> token_log_probs_meta(
    const at::Tensor& self, const at::Tensor& index, int64_t /*ignore_index*/, double temperature,
    std::optional<double> softcap) {
  check_tokens(kTokenLogProbs, self, index, temperature, softcap);
  const auto empty = [&] { return at::empty_symint(index.sym_sizes(), wide_options(self)); };
  return {empty(), empty(), empty(), at::empty_symint(record_shape_for(self), wide_options(self))};
}

std::tuple<at::Tensor, at::Tensor, at::Tensor, at::Tensor> token_log_probs(
    const at::Tensor& self, const at::Tensor& index, int64_t ignore_index, double temperature,
    std::optional<double> softcap) {
  auto results = token_log_probs_meta(self, index, ignore_index, temperature, softcap);
  const auto& [log_probs, entropy, logsumexp, record] = results;
  if (index.numel() > 0) {
    LogitRows{kTokenLogProbs, self, index, record, self.dim() - 1}.measure(
        log_probs, call_for_tokens(ignore_index, temperature, softcap, entropy, logsumexp));
  }
  return results;
}

at::Tensor token_log_probs_backward_meta(const std::optional<at::Tensor>& grad_log_probs,
                                         const std::optional<at::Tensor>& grad_entropy,
                                         const std::optional<at::Tensor>& grad_logsumexp,
                                         const at::Tensor& record, const at::Tensor& self,
                                         const at::Tensor& index, int64_t /*ignore_index*/,
                                         double temperature, std::optional<double> softcap) {
  const char* op = kTokenLogProbsBackward;
  check_tokens(op, self, index, temperature, softcap);
  const auto check_grad = [&](const char* name, const std::optional<at::Tensor>& grad) {
    if (grad && grad->defined()) {
      check_wide(op, name, *grad, self, index.sym_sizes());
    }
  };
  check_grad("grad_log_probs", grad_log_probs);
  check_grad("grad_entropy", grad_entropy);
  check_grad("grad_logsumexp", grad_logsumexp);
  check_wide(op, "record", record, self, record_shape_for(self));
  return empty_gradient(self, self.dim() - 1);
}

at::Tensor token_log_probs_backward(const std::optional<at::Tensor>& grad_log_probs,
                                    const std::optional<at::Tensor>& grad_entropy,
                                    const std::optional<at::Tensor>& grad_logsumexp,
                                    const at::Tensor& record, const at::Tensor& self,
                                    const at::Tensor& index, int64_t ignore_index,
                                    double temperature, std::optional<double> softcap) {
  at::Tensor gradient =
      token_log_probs_backward_meta(grad_log_probs, grad_entropy, grad_logsumexp, record, self,
                                    index, ignore_index, temperature, softcap);
  const auto dense = [](const std::optional<at::Tensor>& tensor) {
    return tensor && tensor->defined() ? tensor->contiguous() : at::Tensor();
  };
  if (index.numel() > 0) {
    LogitRows{kTokenLogProbsBackward, self, index, record.contiguous(), self.dim() - 1}
        .write_gradient(gradient, grad_log_probs.value_or(at::Tensor()),
                        call_for_tokens(ignore_index, temperature, softcap, dense(grad_entropy),
                                        dense(grad_logsumexp)));
  }
  return gradient;
}

}  // namespace aten_ops::native
