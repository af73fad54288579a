#pragma once

#include <ATen/cuda/CUDAGraph.h>
#include <c10/cuda/CUDAGuard.h>

#include "test/support/OpTest.h"

// For the files named GraphsTest.cpp, which only a build with CUDA compiles.
namespace aten_ops::test {

class Graphs : public OpTest {
 protected:
  // `call` throws while a graph is captured, and leaves the capture intact.
  static void expect_refusal(const std::function<void()>& call,
                             const std::vector<std::string>& fragments) {
    const at::Tensor x = random({9});
    c10::cuda::device_synchronize();
    const c10::cuda::CUDAStreamGuard on_side_stream(c10::cuda::getStreamFromPool());
    at::cuda::CUDAGraph graph;
    graph.capture_begin();
    const at::Tensor doubled = x * 2;
    EXPECT_TRUE(throws(call, fragments));
    graph.capture_end();
    graph.replay();
    EXPECT_TRUE(doubled.equal(x * 2));
  }
};

}  // namespace aten_ops::test
