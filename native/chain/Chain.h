#pragma once

#include "native/chain/Arguments.h"

namespace aten_ops::native {

// The sum over all paths, and its derivatives. Without `Computes`, each function only checks the
// arguments and allocates the results.
template <bool Computes>
struct Chain {
  using Tensor = at::Tensor;
  using Optional = std::optional<Tensor>;

  static Tensor log_partition(const Tensor& emissions, const Tensor& transitions,
                              const Optional& start, const Optional& end, const Optional& lengths);

  static Tensor marginals(const Tensor& emissions, const Tensor& transitions, const Optional& start,
                          const Optional& end, const Optional& lengths);

  // The log-partition, and the messages of both directions, from which backward works.
  static std::tuple<Tensor, Tensor> forward(const Tensor& emissions, const Tensor& transitions,
                                            const Optional& start, const Optional& end,
                                            const Optional& lengths);

  static chain::ScoresTuple backward(const Tensor& emissions, const Tensor& transitions,
                                     const Optional& start, const Optional& end,
                                     const Optional& lengths, const Tensor& grad,
                                     const Tensor& messages, std::array<bool, 4> wanted);

  // First z: the log-partition, differentiated along the directions u and v, if they are given.
  // What a given direction lacks is zero. Then the gradients of the sum of grad * z.
  static std::tuple<Tensor, Tensor, Tensor, Tensor, Tensor> derivative(
      const Tensor& emissions, const Tensor& transitions, const Optional& start,
      const Optional& end, const Optional& lengths, const Optional& grad,
      const Optional& u_emissions, const Optional& u_transitions, const Optional& u_start,
      const Optional& u_end, const Optional& v_emissions, const Optional& v_transitions,
      const Optional& v_start, const Optional& v_end, std::array<bool, 5> wanted);

  // The same as forward, marginals and backward, for bands. `messages` has no planes unless it
  // `keeps` them.
  static std::tuple<Tensor, Tensor> banded_forward(const Tensor& emissions, const Tensor& bands,
                                                   const Optional& start, const Optional& end,
                                                   const Optional& lengths, at::IntArrayRef offsets,
                                                   bool keeps);

  static Tensor banded_marginals(const Tensor& emissions, const Tensor& bands,
                                 const Optional& start, const Optional& end,
                                 const Optional& lengths, at::IntArrayRef offsets);

  static chain::ScoresTuple banded_backward(const Tensor& emissions, const Tensor& bands,
                                            const Optional& start, const Optional& end,
                                            const Optional& lengths, const Tensor& grad,
                                            const Tensor& messages, at::IntArrayRef offsets,
                                            std::array<bool, 4> wanted);
};

extern template struct Chain<false>;
extern template struct Chain<true>;

}  // namespace aten_ops::native
