#pragma once

#include "aten_ops/alignment.h"
#include "test/support/Bounds.h"

namespace aten_ops::test {

// The arguments of all three operators, with the batch first. Scores of 4 dimensions are a
// transducer's.
struct Alignment {
  at::Tensor scores;
  at::Tensor targets;
  at::Tensor frames;
  at::Tensor labels;
  int64_t blank = 0;
  bool normalize = true;

  at::Tensor losses() const {
    return scores.dim() == 4 ? rnnt_loss(scores, targets, frames, labels, blank, "none", normalize)
                             : ctc_loss(scores.transpose(0, 1), targets, frames, labels, blank,
                                        "none", false, normalize);
  }

  std::tuple<at::Tensor, at::Tensor> best_paths() const {
    return forced_align(scores, targets, frames, labels, blank);
  }

  Alignment with_scores(const at::Tensor& others) const {
    return {others, targets, frames, labels, blank, normalize};
  }
};

namespace reference {

struct LatticeResults {
  Expected losses;
  Expected gradient;  // for an incoming 1
};

LatticeResults lattice_losses(const Alignment& alignment);

// The labels, and the scores in float64.
std::pair<at::Tensor, at::Tensor> best_paths(const Alignment& alignment);

}  // namespace reference
}  // namespace aten_ops::test
