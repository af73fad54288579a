#include <torch/csrc/autograd/autograd.h>

#include "aten_ops/combination.h"
#include "test/support/Bounds.h"
#include "test/support/OpTest.h"

namespace aten_ops::test {
namespace {

TEST_P(HugeTensor, CombinationOfSlicesLongerThan2To31Elements) {
  if (!has_gigabytes(48)) {
    return;
  }
  for (const int64_t length : {(int64_t{1} << 31) + 64, (int64_t{1} << 31) + 77}) {
    const at::Tensor x = full({2, length}, 0);
    x.select(1, 0).copy_(vector({1, 2}));
    x.select(1, -1).copy_(vector({3, 5}));
    const at::Tensor coefficients = vector({2, 1}).view({1, 2}).requires_grad_();
    const at::Tensor y = linear_combination(x, coefficients);
    EXPECT_TRUE(holds(y.detach().index_select(1, indices({0, 1, length - 1})), {4, 0, 11}));
    EXPECT_TRUE(holds(y.detach().max(), {11}));
    EXPECT_TRUE(holds(torch::autograd::grad({y}, {coefficients}, {y.detach()})[0], {37, 63}));
  }
}

}  // namespace
}  // namespace aten_ops::test
