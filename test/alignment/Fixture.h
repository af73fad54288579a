#pragma once

#include <ATen/ops/randint.h>

#include "test/alignment/Reference.h"
#include "test/support/Derivatives.h"
#include "test/support/OpTest.h"

namespace aten_ops::test {

class AlignmentTest : public OpTest {
 protected:
  // One sequence that fills `scores`.
  static Alignment single(const at::Tensor& scores, at::IntArrayRef target) {
    return {scores.unsqueeze(0), indices(target).unsqueeze(0), indices({scores.size(0)}),
            indices({std::ssize(target)})};
  }

  // Sequences that fill `scores`, with random labels.
  static Alignment filling(const at::Tensor& scores, int64_t labels) {
    const int64_t sequences = scores.size(0);
    return {scores,
            at::randint(1, scores.size(-1), {sequences, labels}, options().dtype(at::kLong)),
            indices({scores.size(1)}).repeat(sequences), indices({labels}).repeat(sequences)};
  }

  // The losses, and the gradient of their sum.
  static std::pair<at::Tensor, at::Tensor> solved(const Alignment& given) {
    const Alignment alignment = given.with_scores(leaf(given.scores));
    const at::Tensor losses = alignment.losses();
    return {losses.detach(),
            gradient(losses, alignment.scores, losses.new_ones(losses.sizes())).contiguous()};
  }

  static void expect_right_losses(const Alignment& alignment) {
    const auto [losses, slopes] = solved(alignment);
    const reference::LatticeResults expected = reference::lattice_losses(alignment);
    EXPECT_TRUE(matches(losses, expected.losses));
    EXPECT_TRUE(matches(slopes, expected.gradient));
  }

  static void expect_best_paths(const Alignment& alignment) {
    const auto [labels, scores] = alignment.best_paths();
    const auto [expected_labels, expected_scores] = reference::best_paths(alignment);
    EXPECT_TRUE(labels.cpu().equal(expected_labels));
    EXPECT_TRUE(scores.cpu().to(at::kDouble).equal(expected_scores));
  }
};

}  // namespace aten_ops::test
