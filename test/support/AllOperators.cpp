#include "test/support/AllOperators.h"

#include <ATen/ops/arange.h>

#include <algorithm>

#include "aten_ops/aten_ops.h"
#include "native/LogSumExp.h"
#include "native/Softmax.h"

namespace aten_ops::test {

std::vector<at::Tensor> run_all(const at::Tensor& x) {
  const at::Tensor square = x.narrow(1, 0, x.size(0));
  const at::Tensor target = at::arange(x.size(0), x.options().dtype(at::kLong));
  const at::Tensor y = softmax(x, 1);
  const at::Tensor total = logsumexp(x, 1, /*keepdim=*/true);
  return {y,
          total,
          softmax(x, 0),
          log_softmax(x, std::nullopt),
          native::Softmax<false>::backward(x, y, 1, x.scalar_type()),
          native::logsumexp_backward(total, x, 1),
          multi_margin_loss(x, target),
          linear_combination(x, square),
          log_matmul(square, x)};
}

bool same_bits(const std::vector<at::Tensor>& a, const std::vector<at::Tensor>& b) {
  return std::ranges::equal(a, b,
                            [](const at::Tensor& x, const at::Tensor& y) { return x.equal(y); });
}

}  // namespace aten_ops::test
