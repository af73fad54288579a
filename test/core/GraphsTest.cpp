#include <ATen/OpMathType.h>
#include <ATen/cuda/CUDAGraph.h>
#include <c10/cuda/CUDAGuard.h>

#include "aten_ops/chain.h"
#include "aten_ops/matrix_exp.h"
#include "native/products/LogMatmul.h"
#include "test/support/AllOperators.h"
#include "test/support/OpTest.h"
#include "test/support/References.h"

namespace aten_ops::test {
namespace {

using Graphs = OpTest;

TEST_P(Graphs, CallsThatWaitForTheGpuRefuseToBeCaptured) {
  const at::Tensor x = random({65, 65}, 0.1);
  const at::Tensor length = indices({7})[0].cpu();
  c10::cuda::device_synchronize();
  const c10::cuda::CUDAStreamGuard on_side_stream(c10::cuda::getStreamFromPool());
  at::cuda::CUDAGraph graph;
  graph.capture_begin();
  const at::Tensor doubled = x * 2;
  EXPECT_TRUE(
      throws([&] { aten_ops::matrix_exp(x); }, {"matrix_exp", "CUDA graph", "got 65 x 65"}));
  EXPECT_TRUE(
      throws([&] { chain_marginals(x, x, {}, {}, length); }, {"lengths", "CUDA graph", "on cpu"}));
  graph.capture_end();
  graph.replay();
  EXPECT_TRUE(doubled.equal(x * 2));
}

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

TEST_P(Graphs, ReplayTakesTheExactPathThatTheCaptureDidNotNeed) {
  // For the Small and the Tensor strategy.
  for (const int64_t side : {40, 260}) {
    const at::Tensor a = random({side, side}).to(at::toOpMathType(dtype()));
    const at::Tensor b = a.t().clone();
    const auto direct_share = [](const at::Tensor& record) {
      return record.lt(0).to(at::kDouble).mean().item<double>();
    };
    EXPECT_EQ(direct_share(std::get<1>(native::log_matmul_forward(a, b))), 0);
    const c10::cuda::CUDAStreamGuard on_side_stream(c10::cuda::getStreamFromPool());
    at::cuda::CUDAGraph graph;
    graph.capture_begin();
    const auto [out, record] = native::log_matmul_forward(a, b);
    graph.capture_end();

    a.copy_(random(a.sizes(), 1000));
    b.copy_(random(b.sizes(), 1000));
    graph.replay();
    EXPECT_GT(direct_share(record), 0.5);
    EXPECT_TRUE(matches(out, reference::log_matmul(a, b)));
  }
}

INSTANTIATE_OP_TESTS(Graphs, {at::kCUDA});

}  // namespace
}  // namespace aten_ops::test
