#pragma once

#include <ATen/core/Tensor.h>

namespace aten_ops::native {

// Checks the arguments and allocates the result.
at::Tensor multi_margin_loss_meta(const at::Tensor& self, const at::Tensor& target, int64_t p,
                                  double margin, const std::optional<at::Tensor>& weight,
                                  std::string_view reduction);

at::Tensor multi_margin_loss(const at::Tensor& self, const at::Tensor& target, int64_t p,
                             double margin, const std::optional<at::Tensor>& weight,
                             std::string_view reduction);

// The gradients of self and weight; one that is not wanted is undefined. `grad` over `divisor` is
// that of the losses: one for each, or a 0-d one for all. A shard could not tell a mean's divisor.
std::tuple<at::Tensor, at::Tensor> multi_margin_loss_backward_meta(
    const at::Tensor& grad, const at::Tensor& self, const at::Tensor& target, int64_t p,
    double margin, const std::optional<at::Tensor>& weight, c10::SymInt divisor,
    std::array<bool, 2> wanted);

std::tuple<at::Tensor, at::Tensor> multi_margin_loss_backward(
    const at::Tensor& grad, const at::Tensor& self, const at::Tensor& target, int64_t p,
    double margin, const std::optional<at::Tensor>& weight, c10::SymInt divisor,
    std::array<bool, 2> wanted);

}  // namespace aten_ops::native
