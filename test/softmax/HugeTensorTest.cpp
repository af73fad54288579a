#include <torch/csrc/autograd/autograd.h>

#include "aten_ops/softmax.h"
#include "test/softmax/Reference.h"
#include "test/support/OpTest.h"

namespace aten_ops::test {
namespace {

TEST_P(HugeTensor, SoftmaxOfMoreThan2To32Elements) {
  if (!has_gigabytes(64)) {
    return;
  }
  for (const Shape& shape : {Shape{4300, 1000003}, Shape{430000000, 10}}) {
    for (const int64_t dim : {1, 0}) {
      const at::Tensor x = full(dim == 1 ? shape : Shape{shape[1], shape[0]}, 0);
      const at::Tensor ends = indices({0, shape[0] / 2, shape[0] - 1});
      const at::Tensor rows = random(x.index_select(1 - dim, ends).sizes(), 3);
      x.index_copy_(1 - dim, ends, rows).requires_grad_();

      const at::Tensor y = softmax(x, dim);
      const at::Tensor y_rows = y.detach().index_select(1 - dim, ends);
      EXPECT_TRUE(matches(y_rows, reference::softmax(rows, dim)));
      const at::Tensor dx = torch::autograd::grad({y}, {x}, {x.detach()})[0];
      EXPECT_TRUE(
          matches(dx.index_select(1 - dim, ends), reference::softmax_backward(rows, y_rows, dim)));
      // Whatever was left unwritten is NaN.
      EXPECT_FALSE((y.detach().max() + dx.max()).isnan().item<bool>());
    }
  }
}

TEST_P(HugeTensor, RowLongerThan2To31Elements) {
  if (!has_gigabytes(32)) {
    return;
  }
  constexpr int64_t kLength = (int64_t{1} << 31) + 77;
  const at::Tensor x = full({kLength}, 0);
  x[0] = 20;
  x[kLength - 1] = 21;
  x.requires_grad_();
  const at::Tensor probes = indices({0, 1, kLength - 2, kLength - 1});
  const auto probe = [&](const at::Tensor& tensor) {
    return tensor.detach().index_select(0, probes);
  };
  const auto expect = [](const at::Tensor& actual, const at::Tensor& values) {
    EXPECT_TRUE(matches(actual, {values, 2e-6 * values.abs()}));
  };
  const at::Tensor scores = probe(x).cpu().to(at::kDouble);
  const at::Tensor total = (scores.exp().sum() + (kLength - 4)).log();

  const at::Tensor sum = logsumexp(x, 0);
  expect(sum.detach(), total);
  expect(probe(torch::autograd::grad({sum}, {x})[0]), (scores - total).exp());
  expect(probe(softmax(x, 0)), (scores - total).exp());

  const at::Tensor y = log_softmax(x, 0);
  expect(probe(y), scores - total);
  const at::Tensor dx = torch::autograd::grad({y}, {x}, {x.detach()})[0];
  EXPECT_TRUE(matches(probe(dx), reference::log_softmax_backward(scores, probe(y), 0)));
  EXPECT_FALSE((y.detach().max() + dx.max()).isnan().item<bool>());
}

}  // namespace
}  // namespace aten_ops::test
