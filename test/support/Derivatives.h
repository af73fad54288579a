#pragma once

#include <ATen/core/Tensor.h>

#include <functional>

namespace aten_ops::test {

using Function = std::function<at::Tensor(const at::Tensor&)>;

inline at::Tensor leaf(const at::Tensor& values) {
  return values.detach().requires_grad_();
}

// Keeps the graph.
at::Tensor gradient(const at::Tensor& y, const at::Tensor& x, const at::Tensor& grad,
                    bool create_graph = false);

// A gradient for each of `leaves` that is defined.
std::vector<at::Tensor> gradients(const at::Tensor& y, at::TensorList leaves,
                                  const at::Tensor& grad);

// Checks forward mode and double backward at the float64 or complex128 point `x` against finite
// differences, in a random direction.
void expect_right_higher_orders(const Function& f, const at::Tensor& x);

}  // namespace aten_ops::test
