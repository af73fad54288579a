#include "test/support/Family.h"
#include "test/support/Graphs.h"

namespace aten_ops::test {
namespace {

TEST_P(Graphs, EachOperatorReplaysOnNewData) {
  const at::Tensor x = random({8, 100000});
  c10::cuda::device_synchronize();
  const c10::cuda::CUDAStreamGuard on_side_stream(c10::cuda::getStreamFromPool());
  at::cuda::CUDAGraph graph;
  graph.capture_begin();
  const std::vector<at::Tensor> replayed = run_all(x);
  graph.capture_end();

  // The wider spreads leave the certified products, in log_matmul and in the chains.
  for (const double spread : {1, 40, 300, 1}) {
    x.copy_(random(x.sizes(), spread));
    graph.replay();
    EXPECT_TRUE(same_bits(replayed, run_all(x))) << spread;
  }
}

INSTANTIATE_OP_TESTS(Graphs, {at::kCUDA});

}  // namespace
}  // namespace aten_ops::test
