#include "aten_ops/alignment.h"

#include "dispatch/Operator.h"

namespace aten_ops {

at::Tensor ctc_loss(const at::Tensor& logits, const at::Tensor& targets,
                    const at::Tensor& input_lengths, const at::Tensor& target_lengths,
                    int64_t blank, std::string_view reduction, bool zero_infinity, bool normalize) {
  static const auto op = find_operator<decltype(ctc_loss)>("aten_ops::ctc_loss");
  return op.call(logits, targets, input_lengths, target_lengths, blank, reduction, zero_infinity,
                 normalize);
}

std::tuple<at::Tensor, at::Tensor> forced_align(const at::Tensor& log_probs,
                                                const at::Tensor& targets,
                                                const std::optional<at::Tensor>& input_lengths,
                                                const std::optional<at::Tensor>& target_lengths,
                                                int64_t blank) {
  static const auto op = find_operator<decltype(forced_align)>("aten_ops::forced_align");
  return op.call(log_probs, targets, input_lengths, target_lengths, blank);
}

at::Tensor rnnt_loss(const at::Tensor& logits, const at::Tensor& targets,
                     const at::Tensor& logit_lengths, const at::Tensor& target_lengths,
                     int64_t blank, std::string_view reduction, bool normalize) {
  static const auto op = find_operator<decltype(rnnt_loss)>("aten_ops::rnnt_loss");
  return op.call(logits, targets, logit_lengths, target_lengths, blank, reduction, normalize);
}

}  // namespace aten_ops
