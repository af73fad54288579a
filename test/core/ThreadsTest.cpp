#include <ATen/Parallel.h>
#include <ATen/ops/softmax.h>
#include <c10/core/StreamGuard.h>

#include <thread>

#include "aten_ops/aten_ops.h"
#include "test/support/Derivatives.h"
#include "test/support/Family.h"
#include "test/support/OpTest.h"

namespace aten_ops::test {
namespace {

using Threads = OpTest;
using CpuThreads = OpTest;

TEST_P(Threads, EightGetTheSerialBitsWhileAnotherSwitchesTheOverrides) {
  const at::Tensor x = random({8, 100000});
  // Each thread has data of its own, so that memory shared by mistake shows.
  const auto work = [&](int thread) {
    const at::Tensor own = leaf(x.roll(thread, 1));
    std::vector<at::Tensor> results = run_all(own.detach());
    const at::Tensor y = log_matmul(own, aten_ops::log_softmax(own, 1).t());
    results.push_back(gradient(y, own, y.detach()));
    return results;
  };
  std::array<std::vector<at::Tensor>, 8> serial;
  for (int thread = 0; thread < std::ssize(serial); ++thread) {
    serial[thread] = work(thread);
  }
  const at::Tensor ours = aten_ops::softmax(x, 1);
  const at::Tensor stock = at::softmax(x, 1);
  ASSERT_TRUE(ours.allclose(stock, 0.01));  // which also waits for the device

  const std::jthread switcher([](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      constexpr std::chrono::microseconds kPause(100);
      std::this_thread::sleep_for(kPause);
      const OverrideGuard guard;
      std::this_thread::sleep_for(kPause);
    }
  });
  std::array<std::jthread, serial.size()> threads;
  for (int thread = 0; thread < std::ssize(threads); ++thread) {
    threads[thread] = std::jthread([&, thread] {
      const c10::OptionalStreamGuard guard(own_stream(GetParam().device));
      for (int turn = 0; turn < (is_cuda() ? 10 : 1); ++turn) {
        const at::Tensor either = at::softmax(x, 1);
        EXPECT_TRUE(same_bits(work(thread), serial[thread]));
        EXPECT_TRUE(either.equal(ours) || either.equal(stock));
      }
    });
  }
}

INSTANTIATE_OP_TESTS(Threads, {at::kCPU, at::kCUDA}, {at::kFloat, at::kBFloat16});

TEST_P(CpuThreads, TheirNumberDoesNotChangeTheBits) {
  const at::Tensor x = random({8, 100003});
  const int usual = at::get_num_threads();
  at::set_num_threads(1);
  const std::vector<at::Tensor> serial = run_all(x);
  at::set_num_threads(3);
  EXPECT_TRUE(same_bits(run_all(x), serial));
  at::set_num_threads(usual);
}

INSTANTIATE_OP_TESTS(CpuThreads, {at::kCPU});

}  // namespace
}  // namespace aten_ops::test
