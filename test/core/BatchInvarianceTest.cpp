#include "aten_ops/losses.h"
#include "aten_ops/softmax.h"
#include "test/support/Derivatives.h"
#include "test/support/Family.h"
#include "test/support/Inputs.h"
#include "test/support/OpTest.h"

namespace aten_ops::test {
namespace {

using BatchInvariance = OpTest;

// Of each row operator, with its gradient.
Results results_for(const at::Tensor& scores, const at::Tensor& grad, const at::Tensor& target) {
  const at::Tensor x = scores.detach().requires_grad_();
  Results results;
  const auto [log_probs, entropy, normalizer] = token_log_probs(x, target, -100, 0.7);
  for (const at::Tensor& y :
       {softmax(x, 1), log_softmax(x, 1), logsumexp(x, 1),
        multi_margin_loss(x, target, 2, 1, {}, "none"), cross_entropy(x, target, {}, -100, "none"),
        cross_entropy(x, target, {}, -100, "none", 0.1, 1e-3),
        cross_entropy(x, grad.abs(), {}, -100, "none"),
        std::get<0>(token_log_probs(x, target, -100, 1, 30)),
        cross_entropy(x, target, {}, -100, "none", 0, 1e-3, 30), log_probs, entropy, normalizer}) {
    results.push_back(y.detach());
    results.push_back(gradient(y, x, y.dim() == 2 ? grad : grad.select(1, 0).to(y.dtype())));
  }
  return results;
}

TEST_P(BatchInvariance, RowHasTheSameBitsInAnyBatchAndAtAnyAddress) {
  for (const int64_t length : {2,   3,   8,    10,   17,   20,   31,    33,    64,    197,
                               543, 801, 1000, 1001, 2048, 4099, 16384, 32000, 50257, 1 << 18}) {
    // On CUDA, enough for the plans of large batches.
    const int64_t rows = std::max<int64_t>((is_cuda() ? 1 << 23 : 1 << 14) / length, 3);
    const at::Tensor x = random({rows, length}, 3);
    x.slice(0, 1, rows, 3) *= 8;
    const at::Tensor grad = random({rows, length});
    const at::Tensor target = random_targets(rows, length);
    const Results together = results_for(x, grad, target);
    // The first row, the second, the last, and every other one.
    for (const Shape& range : {Shape{0, 1, 1}, {1, 2, 1}, {rows - 1, rows, 1}, {1, 200, 2}}) {
      const auto some = [&](const at::Tensor& t) {
        return t.slice(0, range[0], range[1], range[2]);
      };
      Results expected;
      std::ranges::transform(together, std::back_inserter(expected), some);
      SCOPED_TRACE(describe(some(x)));
      EXPECT_TRUE(same_bits(results_for(some(x), some(grad), some(target)), expected));
      EXPECT_TRUE(
          same_bits(results_for(some(x).clone(), some(grad).clone(), some(target)), expected));
    }
  }
}

INSTANTIATE_OP_TESTS(BatchInvariance);

}  // namespace
}  // namespace aten_ops::test
