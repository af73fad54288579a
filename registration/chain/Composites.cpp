#include "registration/chain/Composites.h"

#include "native/chain/Chain.h"
#include "native/chain/ChainPaths.h"
#include "native/chain/ChainPosterior.h"
#include "registration/Differentiable.h"
#include "registration/Seeds.h"

namespace aten_ops::composite {
namespace {

using autograd::widen;

std::optional<at::Tensor> widen_if_given(const std::optional<at::Tensor>& scores) {
  return scores && scores->defined() ? std::optional(widen(*scores)) : std::nullopt;
}

}  // namespace

std::tuple<at::Tensor, at::Tensor, at::Tensor> chain_posterior(
    const at::Tensor& emissions, const at::Tensor& transitions,
    const std::optional<at::Tensor>& start, const std::optional<at::Tensor>& end,
    const std::optional<at::Tensor>& lengths) {
  static const auto op = find_operator<decltype(native::ChainPosterior<true>::posterior)>(
      "aten_ops::_chain_posterior");
  return op.call(widen(emissions), widen(transitions), widen_if_given(start), widen_if_given(end),
                 lengths);
}

std::tuple<at::Tensor, at::Tensor> chain_filter(const at::Tensor& emissions,
                                                const at::Tensor& transitions,
                                                const std::optional<at::Tensor>& start,
                                                const std::optional<at::Tensor>& lengths) {
  static const auto op =
      find_operator<decltype(native::ChainPosterior<true>::filter)>("aten_ops::_chain_filter");
  return op.call(widen(emissions), widen(transitions), widen_if_given(start), std::nullopt,
                 lengths);
}

at::Tensor chain_sample(const at::Tensor& emissions, const at::Tensor& transitions,
                        const std::optional<at::Tensor>& start,
                        const std::optional<at::Tensor>& end,
                        const std::optional<at::Tensor>& lengths, int64_t num_samples,
                        std::optional<at::Generator> generator) {
  static const auto op =
      find_operator<decltype(native::ChainPaths<true>::sample)>("aten_ops::_chain_sample");
  TORCH_CHECK(num_samples >= 0,
              "aten_ops::chain_sample: expected num_samples to be at least 0, but got ",
              num_samples);
  c10::SymDimVector shape(emissions.sym_sizes().slice(0, emissions.dim() == 3 ? 1 : 0));
  shape.emplace_back(num_samples);
  const at::Tensor seeds = seeds_beside(emissions, shape, std::move(generator));
  return op.call(emissions, transitions, start, end, lengths, seeds).movedim(-2, 0).contiguous();
}

at::Tensor banded_log_partition(const at::Tensor& emissions, const at::Tensor& bands,
                                at::IntArrayRef offsets, const std::optional<at::Tensor>& start,
                                const std::optional<at::Tensor>& end,
                                const std::optional<at::Tensor>& lengths) {
  static const auto op =
      find_operator<decltype(native::Chain<true>::banded_forward)>("aten_ops::_banded_forward");
  return std::get<0>(op.call(emissions, bands, start, end, lengths, offsets, /*keeps=*/false));
}

at::Tensor banded_marginals(const at::Tensor& emissions, const at::Tensor& bands,
                            at::IntArrayRef offsets, const std::optional<at::Tensor>& start,
                            const std::optional<at::Tensor>& end,
                            const std::optional<at::Tensor>& lengths) {
  static const auto op =
      find_operator<decltype(native::Chain<true>::banded_marginals)>("aten_ops::_banded_marginals");
  return op.call(emissions, bands, start, end, lengths, offsets);
}

std::tuple<at::Tensor, at::Tensor> banded_viterbi(const at::Tensor& emissions,
                                                  const at::Tensor& bands, at::IntArrayRef offsets,
                                                  const std::optional<at::Tensor>& start,
                                                  const std::optional<at::Tensor>& end,
                                                  const std::optional<at::Tensor>& lengths) {
  static const auto op = find_operator<decltype(native::ChainPaths<true>::banded_viterbi)>(
      "aten_ops::_banded_viterbi");
  return op.call(emissions, bands, start, end, lengths, offsets);
}

}  // namespace aten_ops::composite
