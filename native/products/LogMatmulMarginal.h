#pragma once

#include <ATen/core/Tensor.h>

namespace aten_ops::native {

// The weights of log_matmul are w[i, k, j] = exp(a[i, k] + b[k, j] - out[i, j]), or 0 where out is
// -inf. This sums w[i, k, j] * on_out[i, j] * on_a[i, k] * on_b[k, j] down to the shape of the
// operand `kept`: kOut, kA or kB. An absent factor is 1. Every derivative of log_matmul, of any
// order, is made of such sums.
at::Tensor log_matmul_marginal(const at::Tensor& a, const at::Tensor& b,
                               const std::optional<at::Tensor>& on_out,
                               const std::optional<at::Tensor>& on_a,
                               const std::optional<at::Tensor>& on_b, int64_t kept);

// Checks the arguments and allocates the result.
at::Tensor log_matmul_marginal_meta(const at::Tensor& a, const at::Tensor& b,
                                    const std::optional<at::Tensor>& on_out,
                                    const std::optional<at::Tensor>& on_a,
                                    const std::optional<at::Tensor>& on_b, int64_t kept);

}  // namespace aten_ops::native
