#include <ATen/ops/log_softmax.h>
#include <ATen/ops/logsumexp.h>
#include <ATen/ops/softmax.h>
#include <c10/core/InferenceMode.h>

#include <atomic>
#include <thread>

#include "aten_ops/overrides.h"
#include "aten_ops/softmax.h"
#include "test/softmax/Reference.h"
#include "test/support/Derivatives.h"
#include "test/support/OpTest.h"

namespace aten_ops::test {
namespace {

class Overrides : public OpTest {
 protected:
  // How often `body` runs our kernel in place of the stock operator `name`.
  static int64_t calls_in(const char* name, const std::function<void()>& body) {
    const int64_t before = override_counts().at(name);
    body();
    return override_counts().at(name) - before;
  }

  static bool softmax_is_ours() {
    return calls_in("_softmax", [] { at::softmax(random({3}), 0); }) == 1;
  }
};

TEST_P(Overrides, AreOnUntilEachEnableIsUndone) {
  EXPECT_FALSE(overrides_enabled() || softmax_is_ours());
  disable_overrides();
  enable_overrides();
  {
    const OverrideGuard guard;
    EXPECT_TRUE(softmax_is_ours());
  }
  EXPECT_TRUE(overrides_enabled() && softmax_is_ours());
  disable_overrides();
  EXPECT_FALSE(overrides_enabled() || softmax_is_ours());
}

TEST_P(Overrides, GiveOurBitsWhenOnAndStocksWhenOff) {
  const at::Tensor x = random({7, 3000}, 3);
  const at::Tensor stock = at::log_softmax(x, 1);
  {
    const OverrideGuard guard;
    EXPECT_TRUE(at::log_softmax(x, 1).equal(aten_ops::log_softmax(x, 1)));
    const c10::InferenceMode inference;
    EXPECT_TRUE(at::logsumexp(x, 0).equal(aten_ops::logsumexp(x, 0)));
  }
  EXPECT_TRUE(at::log_softmax(x, 1).equal(stock));
}

TEST_P(Overrides, ReachAutogradsThreads) {
  const OverrideGuard guard;
  const at::Tensor x = leaf(random({7, 300}));
  const at::Tensor g = random({7, 300});
  const at::Tensor y = at::softmax(x, 1);
  const auto check = [&] {
    EXPECT_TRUE(matches(gradient(y, x, g), reference::softmax_backward(g, y, 1)));
  };
  EXPECT_EQ(calls_in("_softmax_backward_data", check), 1);
}

INSTANTIATE_OP_TESTS(Overrides);

using OverridesDeathTest = OpTest;

// In a new process, so that the first switch, which installs the overrides, is among them.
TEST_P(OverridesDeathTest, SwitchingIsSafeAndSilentWhileOtherThreadsCall) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto race = [] {
    const at::Tensor x = random({4, 9});
    const at::Tensor expected = at::softmax(x, 1) + at::logsumexp(x, 1, true);
    std::atomic<int> calls = 0;
    std::atomic<int> wrong = 0;
    {
      std::vector<std::jthread> threads;
      threads.reserve(4);
      for (int i = 0; i < 4; ++i) {
        threads.emplace_back([&](const std::stop_token& stop) {
          for (; !stop.stop_requested(); ++calls) {
            wrong +=
                (at::softmax(x, 1) + at::logsumexp(x, 1, true)).allclose(expected, 0, 1e-5) ? 0 : 1;
          }
        });
      }
      while (calls < 100) {
        std::this_thread::yield();
      }
      while (calls < 3000 || override_counts().at("_softmax") == 0) {
        const OverrideGuard guard;
        std::this_thread::yield();
      }
    }
    std::_Exit(wrong == 0 && !overrides_enabled() ? 0 : 1);
  };
  EXPECT_EXIT(race(), testing::ExitedWithCode(0), testing::Eq(""));
}

INSTANTIATE_OP_TESTS(OverridesDeathTest, {at::kCPU, at::kCUDA}, {at::kFloat});

}  // namespace
}  // namespace aten_ops::test
