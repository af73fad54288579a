#pragma once

#include <ATen/core/Tensor.h>

#include <tuple>

namespace aten_ops::native {

// The losses of a batch: those of a transducer if the logits have 4 dimensions, and else CTC's.
// With `per_label`, each is divided by its number of labels.
//
// `as_stock` takes what stock's CTC takes, which includes the blank as a label. It also adds
// exp(logits) to the gradient, as stock does, for a log_softmax before it to cancel.
//
// With Runs false, these only check the arguments and allocate the results.
template <bool Runs>
struct LatticeLoss {
  static at::Tensor losses(const at::Tensor& logits, const at::Tensor& targets,
                           const at::Tensor& input_lengths, const at::Tensor& target_lengths,
                           int64_t blank, bool normalize, bool as_stock, bool zero_infinity,
                           bool per_label);

  // The losses, and for backward the factors, the record and the posteriors of LossCall.h.
  static std::tuple<at::Tensor, at::Tensor, at::Tensor, at::Tensor> forward(
      const at::Tensor& logits, const at::Tensor& targets, const at::Tensor& input_lengths,
      const at::Tensor& target_lengths, int64_t blank, bool normalize, bool as_stock,
      bool zero_infinity, bool per_label);

  static at::Tensor backward(const at::Tensor& grad, const at::Tensor& factors,
                             const at::Tensor& record, const at::Tensor& posteriors,
                             const at::Tensor& logits, const at::Tensor& targets,
                             const at::Tensor& input_lengths, const at::Tensor& target_lengths,
                             int64_t blank, bool normalize, bool as_stock);
};

}  // namespace aten_ops::native
