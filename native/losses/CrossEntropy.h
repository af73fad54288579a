#pragma once

#include <ATen/core/Tensor.h>

// Each _meta function checks the arguments and allocates the results.
namespace aten_ops::native {

inline int64_t class_dim(const at::Tensor& logits) {
  return logits.dim() > 1 ? 1 : 0;
}

// The loss; what a mean divides by, reduced like a sum; and the record for backward.
using CrossEntropy = std::tuple<at::Tensor, at::Tensor, at::Tensor>(
    const at::Tensor& self, const at::Tensor& target, const std::optional<at::Tensor>& weight,
    int64_t ignore_index, std::string_view reduction, double label_smoothing, double z_loss,
    std::optional<double> softcap);
CrossEntropy cross_entropy_meta, cross_entropy;

// The gradient of self. `grad`, over the 0-d `divisor` if there is one, is that of the rows'
// losses: one for each, or a 0-d one for all.
using CrossEntropyBackward = at::Tensor(
    const at::Tensor& grad, const std::optional<at::Tensor>& divisor, const at::Tensor& record,
    const at::Tensor& self, const at::Tensor& target, const std::optional<at::Tensor>& weight,
    int64_t ignore_index, double label_smoothing, double z_loss, std::optional<double> softcap);
CrossEntropyBackward cross_entropy_backward_meta, cross_entropy_backward;

}  // namespace aten_ops::native
