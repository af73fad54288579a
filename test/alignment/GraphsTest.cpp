#include "aten_ops/alignment.h"
#include "test/support/Graphs.h"

namespace aten_ops::test {
namespace {

TEST_P(Graphs, AlignmentWithIndicesOnTheCpuRefusesToBeCaptured) {
  const at::Tensor x = random({9, 4});
  const at::Tensor target = indices({1, 2}).cpu();
  expect_refusal([&] { forced_align(x, target); }, {"targets", "CUDA graph", "on cpu"});
}

}  // namespace
}  // namespace aten_ops::test
