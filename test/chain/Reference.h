#pragma once

#include <array>

#include "test/support/Bounds.h"

namespace aten_ops::test {

// The arguments of a chain operator. Those absent are undefined.
struct Chain {
  at::Tensor emissions;
  at::Tensor transitions;
  at::Tensor start = {};
  at::Tensor end = {};
  at::Tensor lengths = {};

  std::array<at::Tensor, 4> scores() const { return {emissions, transitions, start, end}; }
  Chain with_scores(const std::array<at::Tensor, 4>& all) const {
    return {all[0], all[1], all[2], all[3], lengths};
  }

  template <typename Operator, typename... Rest>
  auto call(const Operator& op, const Rest&... rest) const {
    const auto optional = [](const at::Tensor& x) {
      return x.defined() ? std::optional(x) : std::nullopt;
    };
    return op(emissions, transitions, optional(start), optional(end), optional(lengths), rest...);
  }
};

namespace reference {

struct ChainResults {
  Expected log_partition;
  Expected marginals;
  std::array<Expected, 4> gradients;  // of the sum of grad * log_partition
  Expected best_scores;
  at::Tensor best_paths;
  std::array<Expected, 4> best_gradients;  // of the sum of grad * best_scores
};

// From a list of all paths. No entry of `grad` is zero.
ChainResults enumerate_chain(const Chain& chain, const at::Tensor& grad);

// From the textbook recursions on logarithms.
ChainResults recurse_chain(const Chain& chain, const at::Tensor& grad);

}  // namespace reference
}  // namespace aten_ops::test
