#pragma once

#include "native/chain/Arguments.h"
#include "registration/Differentiable.h"

namespace aten_ops::autograd {

using native::chain::Scores;
using native::chain::scores_of;

// The five arguments that every chain operator starts with.
struct ChainPoint {
  Scores scores;
  at::Tensor lengths;

  template <typename Formulas, typename... Rest>
  auto call(const Rest&... rest) const {
    return autograd::call<Formulas>(scores[0], scores[1], if_defined(scores[2]),
                                    if_defined(scores[3]), if_defined(lengths), rest...);
  }
};

// For Formulas::save, of an operator whose backward needs its tensor arguments.
template <typename... Tensors>
auto saved_tensors(const Tensors&... tensors) {
  return std::tuple(std::optional<at::Tensor>(tensors).value_or(at::Tensor())...);
}

// Four tangents or gradients, from number `first` on.
inline Scores scores_in(c10::ArrayRef<at::Tensor> tensors, size_t first = 0) {
  return {tensors[first], tensors[first + 1], tensors[first + 2], tensors[first + 3]};
}

inline std::array<bool, 4> wanted_scores(Wanted wanted, size_t first = 0) {
  return {wanted[first], wanted[first + 1], wanted[first + 2], wanted[first + 3]};
}

// A list for `count` tensor arguments, which starts with the gradients of the scores.
inline Gradients with_scores(const native::chain::ScoresTuple& gradients, size_t count) {
  Gradients all = std::apply([](const auto&... each) { return Gradients{each...}; }, gradients);
  all.resize(count);
  return all;
}

}  // namespace aten_ops::autograd
