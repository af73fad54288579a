#include "aten_ops/chain.h"
#include "test/support/Graphs.h"

namespace aten_ops::test {
namespace {

TEST_P(Graphs, ChainWithLengthsOnTheCpuRefusesToBeCaptured) {
  const at::Tensor x = random({65, 65}, 0.1);
  const at::Tensor length = indices({7})[0].cpu();
  expect_refusal([&] { chain_marginals(x, x, {}, {}, length); },
                 {"lengths", "CUDA graph", "on cpu"});
}

}  // namespace
}  // namespace aten_ops::test
