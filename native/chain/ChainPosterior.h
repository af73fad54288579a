#pragma once

#include "native/chain/Arguments.h"

namespace aten_ops::native {

// Probabilities of states, as logarithms. Without `Computes`, each function only checks the
// arguments and allocates the results.
template <bool Computes>
struct ChainPosterior {
  using Tensor = at::Tensor;
  using Optional = std::optional<Tensor>;

  static std::tuple<Tensor, Tensor, Tensor> posterior(const Tensor& emissions,
                                                      const Tensor& transitions,
                                                      const Optional& start, const Optional& end,
                                                      const Optional& lengths);

  static std::tuple<Tensor, Tensor> filter(const Tensor& emissions, const Tensor& transitions,
                                           const Optional& start, const Optional& end,
                                           const Optional& lengths);

  // The gradients for those of the log-marginals, or else for those of the filter's results. With
  // `offsets`, the transitions are bands.
  static chain::ScoresTuple pull_back(const Tensor& emissions, const Tensor& transitions,
                                      const Optional& start, const Optional& end,
                                      const Optional& lengths, const Optional& of_log_marginals,
                                      const Optional& of_log_filtered,
                                      const Optional& of_log_normalizers,
                                      at::OptionalIntArrayRef offsets, std::array<bool, 4> wanted);
};

extern template struct ChainPosterior<false>;
extern template struct ChainPosterior<true>;

}  // namespace aten_ops::native
