#include "aten_ops/exp.h"
#include "test/exp/Reference.h"
#include "test/support/Derivatives.h"
#include "test/support/OpTest.h"

namespace aten_ops::test {
namespace {

TEST_P(HugeTensor, ExponentialsOfMoreThan2To31Elements) {
  if (!has_gigabytes(32)) {
    return;
  }
  // Its square is 0.
  const at::Tensor a =
      vector({1, -1, 1, -1}).view({1, 2, 2}).repeat({(int64_t{1} << 29) + 77, 1, 1});
  a[-1].mul_(3);
  const at::Tensor y = aten_ops::matrix_exp(a.requires_grad_());
  const at::Tensor result = y.detach();
  EXPECT_TRUE(holds(result[0], {2, -1, 1, 0}));
  EXPECT_TRUE(holds(result[-1], {4, -3, 3, -2}));
  EXPECT_TRUE(holds(result.max(), {4}));
  const at::Tensor of_a = gradient(y, a, result);
  for (const int64_t end : {0, -1}) {
    EXPECT_TRUE(
        is_near(of_a[end], reference::matrix_exp_frechet(a.detach()[end].t(), result[end])));
  }
}

}  // namespace
}  // namespace aten_ops::test
