#pragma once

#include <ATen/core/Tensor.h>
#include <gtest/gtest.h>

#include <vector>

namespace aten_ops::test {

// Every kernel on `x`, a few long rows: that takes clusters, workspaces and several launches.
std::vector<at::Tensor> run_all(const at::Tensor& x);

testing::AssertionResult same_bits(const std::vector<at::Tensor>& a,
                                   const std::vector<at::Tensor>& b);

}  // namespace aten_ops::test
