#include <ATen/cuda/CUDAGraph.h>
#include <c10/cuda/CUDAGuard.h>

#include <future>

#include "aten_ops/aten_ops.h"
#include "test/support/OpTest.h"

namespace aten_ops::test {
namespace {

class Streams : public OpTest {
 protected:
  // Every operator, with plans that take clusters, workspaces and several launches.
  static std::vector<at::Tensor> run_all(const at::Tensor& x, const at::Tensor& target) {
    const at::Tensor square = x.narrow(1, 0, x.size(0));
    return {logsumexp(x, 1),
            log_softmax(x, 1),
            softmax(x, 0),
            softmax(x, 1),
            softmax(x, std::nullopt),
            multi_margin_loss(x, target),
            linear_combination(x, square),
            log_matmul(square, x)};
  }

  static bool same_bits(const std::vector<at::Tensor>& a, const std::vector<at::Tensor>& b) {
    return std::ranges::equal(a, b,
                              [](const at::Tensor& x, const at::Tensor& y) { return x.equal(y); });
  }
};

TEST_P(Streams, GraphReplaysOnNewData) {
  const at::Tensor x = random({8, 100000});
  const at::Tensor target = indices({0, 1, 2, 3, 4, 5, 6, 7});
  c10::cuda::device_synchronize();
  const c10::cuda::CUDAStreamGuard on_side_stream(c10::cuda::getStreamFromPool());
  at::cuda::CUDAGraph graph;
  graph.capture_begin();
  const std::vector<at::Tensor> replayed = run_all(x, target);
  graph.capture_end();

  x.copy_(random(x.sizes()));
  graph.replay();
  EXPECT_TRUE(same_bits(replayed, run_all(x, target)));
}

TEST_P(Streams, ThreadsOnTheirOwnStreamsGetTheSerialBits) {
  const at::Tensor x = random({8, 100000});
  const at::Tensor target = indices({0, 1, 2, 3, 4, 5, 6, 7});
  const std::vector<at::Tensor> serial = run_all(x, target);
  c10::cuda::device_synchronize();
  std::array<std::future<bool>, 4> threads;
  for (std::future<bool>& thread : threads) {
    thread = std::async(std::launch::async, [&] {
      const c10::cuda::CUDAStreamGuard on_own_stream(c10::cuda::getStreamFromPool());
      bool same = true;
      for (int turn = 0; turn < 10; ++turn) {
        same &= same_bits(run_all(x, target), serial);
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
