#include <ATen/ops/randint.h>
#include <ATen/ops/randn.h>

#include "test/alignment/Reference.h"
#include "test/support/Derivatives.h"
#include "test/support/OpTest.h"

namespace aten_ops::test {
namespace {

TEST_P(HugeTensor, AlignmentsOfMoreThan2To31Logits) {
  if (!has_gigabytes(24)) {
    return;
  }
  constexpr int64_t kSequences = 1100;
  constexpr int64_t kLabels = 19;
  for (const Shape& shape : {Shape{kSequences, 100, kLabels + 1, 1000}, {kSequences, 2000, 1000}}) {
    const Alignment all{leaf(at::randn(shape, options())),
                        at::randint(1, 1000, {kSequences, kLabels}, options().dtype(at::kLong)),
                        indices({shape[1]}).repeat(kSequences),
                        indices({kLabels}).repeat(kSequences)};
    const auto last = [](const at::Tensor& each) { return each.slice(0, -1).contiguous(); };
    const Alignment own{last(all.scores), last(all.targets), last(all.frames), last(all.labels)};
    const reference::LatticeResults expected = reference::lattice_losses(own);
    const at::Tensor losses = all.losses();
    EXPECT_TRUE(matches(last(losses.detach()), expected.losses));
    EXPECT_TRUE(matches(last(gradient(losses, all.scores, losses.new_ones({kSequences}))),
                        expected.gradient));
    if (shape.size() == 3) {
      EXPECT_TRUE(
          last(std::get<0>(all.best_paths())).cpu().equal(reference::best_paths(own).first));
    }
  }
}

}  // namespace
}  // namespace aten_ops::test
