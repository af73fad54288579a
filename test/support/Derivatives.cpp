#include "test/support/Derivatives.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/_make_dual.h>
#include <ATen/ops/randn_like.h>
#include <gtest/gtest.h>
#include <torch/csrc/autograd/autograd.h>

namespace aten_ops::test {
namespace {

at::Tensor central_difference(const Function& f, const at::Tensor& x, const at::Tensor& v) {
  constexpr double kStep = 1e-5;
  return (f(x + kStep * v) - f(x - kStep * v)) / (2 * kStep);
}

}  // namespace

at::Tensor gradient(const at::Tensor& y, const at::Tensor& x, const at::Tensor& grad,
                    bool create_graph) {
  return torch::autograd::grad({y}, {x}, {grad}, /*retain_graph=*/true, create_graph)[0];
}

std::vector<at::Tensor> gradients(const at::Tensor& y, at::TensorList leaves,
                                  const at::Tensor& grad) {
  std::vector<at::Tensor> present = leaves.vec();
  std::erase_if(present, [](const at::Tensor& x) { return !x.defined(); });
  std::vector<at::Tensor> results = torch::autograd::grad({y}, present, {grad});
  for (int64_t i = 0; i < std::ssize(leaves); ++i) {
    if (!leaves[i].defined()) {
      results.emplace(results.begin() + i);
    }
  }
  return results;
}

void expect_right_higher_orders(const Function& f, const at::Tensor& x) {
  const at::Tensor v = at::randn_like(x);
  const auto level = static_cast<int64_t>(torch::autograd::forward_ad::enter_dual_level());
  const at::Tensor tangent = f(at::_make_dual(x, v, level))._fw_grad(level);
  torch::autograd::forward_ad::exit_dual_level(level);
  EXPECT_TRUE(tangent.allclose(central_difference(f, x, v), 1e-7, 1e-8)) << "forward mode";

  const at::Tensor g = at::randn_like(tangent);
  const Function first = [&](const at::Tensor& point) {
    return gradient(f(point), point, g, /*create_graph=*/true);
  };
  const at::Tensor point = leaf(x);
  EXPECT_TRUE(
      gradient(first(point), point, v).allclose(central_difference(first, point, v), 1e-7, 1e-8))
      << "double backward";
}

}  // namespace aten_ops::test
