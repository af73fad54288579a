#pragma once

#include "test/support/Bounds.h"

// Each operator's definition as plain loops in long double, with the bound that it promises.
namespace aten_ops::test::reference {

Expected softmax(const at::Tensor& self, int64_t dim);
Expected log_softmax(const at::Tensor& self, int64_t dim);
Expected logsumexp(const at::Tensor& self, int64_t dim);

Expected softmax_backward(const at::Tensor& grad, const at::Tensor& output, int64_t dim);
Expected log_softmax_backward(const at::Tensor& grad, const at::Tensor& output, int64_t dim);
// `grad` keeps `dim`.
Expected logsumexp_backward(const at::Tensor& grad, const at::Tensor& self, int64_t dim);

}  // namespace aten_ops::test::reference
