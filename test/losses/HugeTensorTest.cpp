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

TEST_P(HugeTensor, CrossEntropyOfMoreThan2To32Logits) {
  if (!has_gigabytes(32)) {
    return;
  }
  for (const Shape& shape :
       {Shape{33500, 128256}, Shape{43000000, 100}, Shape{1, (int64_t{1} << 32) + 77}}) {
    const int64_t last = shape[1] - 1;
    // Each row is sure of its last class, except that the first and the last have a rival.
    const at::Tensor x = full(shape, -kInf);
    x.select(1, last).fill_(0);
    x[0][0] = 0;
    x[-1][0] = 0;
    x.requires_grad_();
    const at::Tensor loss = cross_entropy(x, indices({last}).expand(shape[0]), {}, -100, "sum");
    EXPECT_NEAR(loss.item<double>(), std::log(2) * (shape[0] == 1 ? 1 : 2), 1e-5);
    const at::Tensor dx = torch::autograd::grad({loss}, {x})[0];
    for (const int64_t row : {0, -1}) {
      EXPECT_TRUE(holds(dx[row].slice(0, 0, 2), {0.5, 0}));
      EXPECT_TRUE(holds(dx[row].slice(0, -2), {0, -0.5}));
    }
    EXPECT_TRUE(holds(dx.max(), {0.5}));
  }
}

}  // namespace
}  // namespace aten_ops::test
