#include <ATen/cuda/CUDAGraph.h>
#include <c10/cuda/CUDAGuard.h>

#include <future>

#include "aten_ops/chain.h"
#include "aten_ops/matrix_exp.h"
#include "test/support/AllOperators.h"
#include "test/support/OpTest.h"

namespace aten_ops::test {
namespace {

using Streams = OpTest;

TEST_P(Streams, CallsThatWaitForTheGpuRefuseToBeCaptured) {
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

TEST_P(Streams, GraphReplaysOnNewData) {
  const at::Tensor x = random({8, 100000});
  c10::cuda::device_synchronize();
  const c10::cuda::CUDAStreamGuard on_side_stream(c10::cuda::getStreamFromPool());
  at::cuda::CUDAGraph graph;
  graph.capture_begin();
  const std::vector<at::Tensor> replayed = run_all(x);
  graph.capture_end();

  // The wider spreads need log_matmul's direct method, which the captured data did not.
  for (const double spread : {1, 40, 300, 1}) {
    x.copy_(random(x.sizes(), spread));
    graph.replay();
    EXPECT_TRUE(same_bits(replayed, run_all(x))) << spread;
  }
}

TEST_P(Streams, ThreadsOnTheirOwnStreamsGetTheSerialBits) {
  const at::Tensor x = random({8, 100000});
  const std::vector<at::Tensor> serial = run_all(x);
  c10::cuda::device_synchronize();
  std::array<std::future<bool>, 4> threads;
  for (std::future<bool>& thread : threads) {
    thread = std::async(std::launch::async, [&] {
      const c10::cuda::CUDAStreamGuard on_own_stream(c10::cuda::getStreamFromPool());
      bool same = true;
      for (int turn = 0; turn < 10; ++turn) {
        same &= same_bits(run_all(x), serial);
      }
      return same;
    });
  }
  for (std::future<bool>& thread : threads) {
    EXPECT_TRUE(thread.get());
  }
}

INSTANTIATE_OP_TESTS(Streams, {at::kCUDA});

}  // namespace
}  // namespace aten_ops::test
