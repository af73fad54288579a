#pragma once

#include "native/chain/Arguments.h"

namespace aten_ops::native {

// Single paths: the best one, random ones, and the score of a given one. Without `Computes`, each
// function only checks the arguments and allocates the results.
template <bool Computes>
struct ChainPaths {
  using Tensor = at::Tensor;
  using Optional = std::optional<Tensor>;

  static std::tuple<Tensor, Tensor> viterbi(const Tensor& emissions, const Tensor& transitions,
                                            const Optional& start, const Optional& end,
                                            const Optional& lengths);

  static Tensor score(const Tensor& emissions, const Tensor& transitions, const Optional& start,
                      const Optional& end, const Optional& lengths, const Tensor& paths);

  // The scores only give the gradients their shapes. A path that starts with -1 passes nothing.
  static chain::ScoresTuple score_backward(const Tensor& emissions, const Tensor& transitions,
                                           const Optional& start, const Optional& end,
                                           const Optional& lengths, const Tensor& grad,
                                           const Tensor& paths, std::array<bool, 4> wanted);

  // A path for each of `seeds`, which is (B, N): (B, N, T).
  static Tensor sample(const Tensor& emissions, const Tensor& transitions, const Optional& start,
                       const Optional& end, const Optional& lengths, const Tensor& seeds);

  // The same as viterbi and score_backward, for bands.
  static std::tuple<Tensor, Tensor> banded_viterbi(const Tensor& emissions, const Tensor& bands,
                                                   const Optional& start, const Optional& end,
                                                   const Optional& lengths,
                                                   at::IntArrayRef offsets);

  static chain::ScoresTuple banded_score_backward(const Tensor& emissions, const Tensor& bands,
                                                  const Optional& start, const Optional& end,
                                                  const Optional& lengths, const Tensor& grad,
                                                  const Tensor& paths, at::IntArrayRef offsets,
                                                  std::array<bool, 4> wanted);
};

extern template struct ChainPaths<false>;
extern template struct ChainPaths<true>;

}  // namespace aten_ops::native
