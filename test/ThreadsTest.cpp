#include <ATen/Parallel.h>
#include <ATen/ops/softmax.h>
#include <c10/core/StreamGuard.h>

#include <future>
#include <thread>

#include "aten_ops/aten_ops.h"
#include "test/support/AllOperators.h"
#include "test/support/Derivatives.h"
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
    const at::Tensor y = log_matmul(own, log_softmax(own, 1).t());
    results.push_back(gradient(y, own, y.detach()));
    return results;
  };
  std::array<std::vector<at::Tensor>, 8> serial;
  for (int thread = 0; thread < std::ssize(serial); ++thread) {
    serial[thread] = work(thread);
  }
  const at::Tensor ours = softmax(x, 1);
  const at::Tensor stock = at::softmax(x, 1);
  ASSERT_TRUE(stock.equal(stock));  // waits for the device

  const std::jthread switcher([](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      constexpr std::chrono::microseconds kPause(100);
      std::this_thread::sleep_for(kPause);
      const OverrideGuard guard;
      std::this_thread::sleep_for(kPause);
    }
  });
  std::array<std::future<bool>, serial.size()> threads;
  for (int thread = 0; thread < std::ssize(threads); ++thread) {
    threads[thread] = std::async(std::launch::async, [&, thread] {
      const c10::OptionalStreamGuard guard(own_stream(GetParam().device));
      bool same = true;
      for (int turn = 0; turn < (is_cuda() ? 10 : 1); ++turn) {
        const at::Tensor either = at::softmax(x, 1);
        same &= same_bits(work(thread), serial[thread]);
        same &= either.equal(ours) || either.equal(stock);
      }
      return same;
    });
  }
  for (std::future<bool>& thread : threads) {
    EXPECT_TRUE(thread.get());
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
