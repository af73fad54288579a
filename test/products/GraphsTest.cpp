#include <ATen/OpMathType.h>

#include "native/products/LogMatmul.h"
#include "test/products/Reference.h"
#include "test/support/Graphs.h"

namespace aten_ops::test {
namespace {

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

}  // namespace
}  // namespace aten_ops::test
