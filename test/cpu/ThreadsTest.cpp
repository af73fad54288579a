#include <ATen/Parallel.h>

#include "test/support/AllOperators.h"
#include "test/support/OpTest.h"

namespace aten_ops::test {
namespace {

using Threads = OpTest;

TEST_P(Threads, TheirNumberDoesNotChangeTheBits) {
  const at::Tensor x = random({8, 100003});
  const int usual = at::get_num_threads();
  at::set_num_threads(1);
  const std::vector<at::Tensor> serial = run_all(x);
  at::set_num_threads(3);
  EXPECT_TRUE(same_bits(run_all(x), serial));
  at::set_num_threads(usual);
}

INSTANTIATE_OP_TESTS(Threads, {at::kCPU});

}  // namespace
}  // namespace aten_ops::test
