#include "native/chain/Chain.h"

#include <ATen/ops/empty.h>

#include "dispatch/Types.h"
#include "native/chain/Gradients.h"
#include "native/chain/Recursion.h"

namespace aten_ops::native {
namespace {

using namespace chain;

c10::SymDimVector messages_shape(const Arguments& arguments, bool keeps = true) {
  c10::SymDimVector shape(arguments.shape(3));
  shape.insert(shape.end() - 1,
               keeps ? message_planes<SumProduct<0>>(arguments.emissions().scalar_type(), 2) : 0);
  return shape;
}

// Sets those of `total` and `gradients` that are defined. Messages go to `kept`, if that is.
template <typename S>
void compute(const Arguments& arguments, c10::ArrayRef<Scores> directions, const at::Tensor& total,
             const Scores& gradients = {}, const at::Tensor& grad = {},
             const at::Tensor& kept = {}) {
  Operands operands(arguments, directions);
  const bool has_gradients = std::ranges::any_of(gradients, &at::Tensor::defined);
  const auto messages = kept.defined()
                            ? messages_in<S>(operands, 2, static_cast<double*>(to_fill(kept)))
                            : new_messages<S>(operands, has_gradients ? 2 : 1);
  const Recursion<S> recursion(operands, messages, arguments.op);
  if (total.defined()) {
    recursion.write_totals(total);
  }
  if (has_gradients) {
    write_gradients(operands, messages, grad, gradients);
  }
}

template <bool Computes>
at::Tensor marginals_of(const Arguments& arguments) {
  at::Tensor result = arguments.empty(3);
  if constexpr (Computes) {
    compute<SumProduct<0>>(arguments, {}, {}, {result});
  }
  return result;
}

template <bool Computes>
std::tuple<at::Tensor, at::Tensor> forward_of(const Arguments& arguments, bool keeps) {
  const at::Tensor total = arguments.empty(1);
  const at::Tensor messages = at::empty_symint(messages_shape(arguments, keeps),
                                               arguments.emissions().options().dtype(at::kDouble));
  if constexpr (Computes) {
    compute<SumProduct<0>>(arguments, {}, total, {}, {}, keeps ? messages : at::Tensor());
  }
  return {total, messages};
}

template <bool Computes>
ScoresTuple backward_of(const Arguments& arguments, const at::Tensor& grad,
                        const at::Tensor& messages, std::array<bool, 4> wanted) {
  arguments.check_like("grad", grad, arguments.shape(1), arguments.emissions().scalar_type());
  arguments.check_like("messages", messages, messages_shape(arguments), at::kDouble);
  const Scores gradients = arguments.empty_gradients(wanted);
  if constexpr (Computes) {
    Operands operands(arguments);
    const at::Tensor dense = messages.contiguous();
    // The stages of backward only read them.
    auto* memory = const_cast<double*>(dense.const_data_ptr<double>());
    write_gradients(operands, messages_in<SumProduct<0>>(operands, 2, memory), grad, gradients);
  }
  return std::tuple_cat(gradients);
}

}  // namespace

template <bool Computes>
at::Tensor Chain<Computes>::log_partition(const Tensor& emissions, const Tensor& transitions,
                                          const Optional& start, const Optional& end,
                                          const Optional& lengths) {
  const Arguments arguments("aten_ops::chain_log_partition", emissions, transitions, start, end,
                            lengths);
  Tensor total = arguments.empty(1);
  if constexpr (Computes) {
    compute<SumProduct<0>>(arguments, {}, total);
  }
  return total;
}

template <bool Computes>
at::Tensor Chain<Computes>::marginals(const Tensor& emissions, const Tensor& transitions,
                                      const Optional& start, const Optional& end,
                                      const Optional& lengths) {
  return marginals_of<Computes>(
      {"aten_ops::chain_marginals", emissions, transitions, start, end, lengths});
}

template <bool Computes>
std::tuple<at::Tensor, at::Tensor> Chain<Computes>::forward(const Tensor& emissions,
                                                            const Tensor& transitions,
                                                            const Optional& start,
                                                            const Optional& end,
                                                            const Optional& lengths) {
  // Its errors name the operator that it stands in for.
  return forward_of<Computes>(
      {"aten_ops::chain_log_partition", emissions, transitions, start, end, lengths}, true);
}

template <bool Computes>
ScoresTuple Chain<Computes>::backward(const Tensor& emissions, const Tensor& transitions,
                                      const Optional& start, const Optional& end,
                                      const Optional& lengths, const Tensor& grad,
                                      const Tensor& messages, std::array<bool, 4> wanted) {
  return backward_of<Computes>(
      {"aten_ops::_chain_backward", emissions, transitions, start, end, lengths}, grad, messages,
      wanted);
}

template <bool Computes>
std::tuple<at::Tensor, at::Tensor, at::Tensor, at::Tensor, at::Tensor> Chain<Computes>::derivative(
    const Tensor& emissions, const Tensor& transitions, const Optional& start, const Optional& end,
    const Optional& lengths, const Optional& grad, const Optional& u_emissions,
    const Optional& u_transitions, const Optional& u_start, const Optional& u_end,
    const Optional& v_emissions, const Optional& v_transitions, const Optional& v_start,
    const Optional& v_end, std::array<bool, 5> wanted) {
  const Arguments arguments("aten_ops::_chain_derivative", emissions, transitions, start, end,
                            lengths);
  const Tensor scale = grad.value_or(Tensor());
  if (scale.defined()) {
    arguments.check_like("grad", scale, arguments.shape(1), emissions.scalar_type());
  }
  c10::SmallVector<Scores, kMaxOrder> directions;
  for (const Scores& direction : {scores_of(u_emissions, u_transitions, u_start, u_end),
                                  scores_of(v_emissions, v_transitions, v_start, v_end)}) {
    arguments.check_direction(direction);
    if (std::ranges::any_of(direction, &Tensor::defined)) {
      directions.push_back(direction);
    }
  }
  const Tensor total = wanted[0] ? arguments.empty(1) : Tensor();
  const Scores gradients = arguments.empty_gradients(c10::ArrayRef<bool>(wanted).slice(1));
  if constexpr (Computes) {
    dispatch_width<0, 1, 2>(static_cast<int>(directions.size()), [&]<int Order>() {
      compute<SumProduct<Order>>(arguments, directions, total, gradients, scale);
    });
  }
  return std::tuple_cat(std::tuple(total), gradients);
}

template <bool Computes>
std::tuple<at::Tensor, at::Tensor> Chain<Computes>::banded_forward(
    const Tensor& emissions, const Tensor& bands, const Optional& start, const Optional& end,
    const Optional& lengths, at::IntArrayRef offsets, bool keeps) {
  return forward_of<Computes>(
      {"aten_ops::chain_log_partition", emissions, bands, start, end, lengths, offsets}, keeps);
}

template <bool Computes>
at::Tensor Chain<Computes>::banded_marginals(const Tensor& emissions, const Tensor& bands,
                                             const Optional& start, const Optional& end,
                                             const Optional& lengths, at::IntArrayRef offsets) {
  return marginals_of<Computes>(
      {"aten_ops::chain_marginals", emissions, bands, start, end, lengths, offsets});
}

template <bool Computes>
ScoresTuple Chain<Computes>::banded_backward(const Tensor& emissions, const Tensor& bands,
                                             const Optional& start, const Optional& end,
                                             const Optional& lengths, const Tensor& grad,
                                             const Tensor& messages, at::IntArrayRef offsets,
                                             std::array<bool, 4> wanted) {
  return backward_of<Computes>(
      {"aten_ops::_banded_backward", emissions, bands, start, end, lengths, offsets}, grad,
      messages, wanted);
}

template struct Chain<false>;
template struct Chain<true>;

}  // namespace aten_ops::native
