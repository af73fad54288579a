#pragma once

#include <ATen/core/Tensor.h>

#include <optional>
#include <tuple>

namespace aten_ops::native {

// The scores, and then the labels. With Runs false, it only checks and allocates.
template <bool Runs>
std::tuple<at::Tensor, at::Tensor> forced_align(const at::Tensor& log_probs,
                                                const at::Tensor& targets,
                                                const std::optional<at::Tensor>& input_lengths,
                                                const std::optional<at::Tensor>& target_lengths,
                                                int64_t blank);

using ForcedAlign = decltype(forced_align<true>);

}  // namespace aten_ops::native
