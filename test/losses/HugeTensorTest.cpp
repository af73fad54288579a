#include <torch/csrc/autograd/autograd.h>

#include "aten_ops/losses.h"
#include "test/support/Bounds.h"
#include "test/support/OpTest.h"

namespace aten_ops::test {
namespace {

TEST_P(HugeTensor, MarginLossOfMoreThan2To31Elements) {
  if (!has_gigabytes(32)) {
    return;
  }
  for (const Shape& shape : {Shape{220000000, 10}, Shape{1, (int64_t{1} << 31) + 77}}) {
    const int64_t samples = shape[0];
    const int64_t last = shape[1] - 1;
    // Only the first and the last score but one are past the hinge, by 1 and by 3.
    const at::Tensor x = full(shape, -2);
    x.select(1, last).fill_(0);
    x[0][0] = 0;
    x[-1][-2] = 2;
    x.requires_grad_();
    const at::Tensor loss = multi_margin_loss(x, indices({last}).expand(samples), 1, 1, {}, "sum");
    const double share = 1.0 / static_cast<double>(shape[1]);
    EXPECT_TRUE(holds(loss.detach(), {4 * share}));
    const at::Tensor dx = torch::autograd::grad({loss}, {x})[0];
    EXPECT_TRUE(holds(dx[0][0], {share}));
    EXPECT_TRUE(holds(dx[-1].slice(0, -3), {0, share, samples == 1 ? -2 * share : -share}));
    EXPECT_TRUE(holds(dx.max(), {share}));
  }
}

}  // namespace
}  // namespace aten_ops::test
