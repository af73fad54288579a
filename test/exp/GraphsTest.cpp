#include "aten_ops/exp.h"
#include "test/support/Graphs.h"

namespace aten_ops::test {
namespace {

TEST_P(Graphs, LargeExponentialRefusesToBeCaptured) {
  const at::Tensor x = random({65, 65}, 0.1);
  expect_refusal([&] { aten_ops::matrix_exp(x); }, {"matrix_exp", "CUDA graph", "got 65 x 65"});
}

}  // namespace
}  // namespace aten_ops::test
