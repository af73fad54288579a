#include <ATen/ops/arange.h>

#include "aten_ops/sampling.h"
#include "test/support/OpTest.h"

namespace aten_ops::test {
namespace {

TEST_P(HugeTensor, SamplingOfMoreThan2To31Logits) {
  if (!has_gigabytes(24)) {
    return;
  }
  const at::Tensor x = random({17, 128256}).repeat({1000, 1});
  x[-1] = random({128256});
  const at::Tensor seeds = at::arange(x.size(0), options().dtype(at::kLong));
  EXPECT_TRUE(filter_logits(x, 1, 50)[-1].equal(filter_logits(x[-1], 1, 50)));
  EXPECT_TRUE(std::get<0>(sample(x, 1, 0, 0.9, 0, seeds))[-1].equal(
      std::get<0>(sample(x[-1], 1, 0, 0.9, 0, seeds[-1]))));
}

}  // namespace
}  // namespace aten_ops::test
