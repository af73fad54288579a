#include "native/chain/Chain.h"
#include "native/chain/ChainPaths.h"
#include "native/chain/ChainPosterior.h"
#include "registration/FirstOrder.h"
#include "registration/chain/ChainPoint.h"

// The chain operators that have a backward pass, and no other derivative.
namespace aten_ops::autograd::for_first_order_chains {
namespace {

using at::Tensor;
using Optional = std::optional<Tensor>;
using Offsets = std::vector<int64_t>;
using Sums = native::Chain<true>;
using Paths = native::ChainPaths<true>;
using Posterior = native::ChainPosterior<true>;

struct Limited {
  static constexpr const char* kNames = "chain_posterior, chain_filter and the banded chains";
};

struct PullBack : LastOrder<Limited> {
  static constexpr const char* kOp = "aten_ops::_chain_pull_back";
  static constexpr size_t kDifferentiableResults = 4;
  using Signature = decltype(Posterior::pull_back);
};

struct BandedBackward : LastOrder<Limited> {
  static constexpr const char* kOp = "aten_ops::_banded_backward";
  static constexpr size_t kDifferentiableResults = 4;
  using Signature = decltype(Sums::banded_backward);
};

struct BandedScoreBackward : LastOrder<Limited> {
  static constexpr const char* kOp = "aten_ops::_banded_score_backward";
  static constexpr size_t kDifferentiableResults = 4;
  using Signature = decltype(Paths::banded_score_backward);
};

struct Derivative {
  static constexpr const char* kOp = "aten_ops::_chain_derivative";
  using Signature = decltype(Sums::derivative);
};

// `saved` are the five arguments.
template <typename Formulas, typename... Rest>
Gradients gradients_by(Wanted wanted, const std::array<Tensor, 5>& saved, const Rest&... rest) {
  const ChainPoint point{scores_in(saved), saved[4]};
  return with_scores(point.call<Formulas>(rest..., wanted_scores(wanted)), saved.size());
}

struct PosteriorFormulas : NoForwardMode<Limited> {
  static constexpr const char* kOp = "aten_ops::_chain_posterior";
  static constexpr const char* kNode = "AtenOpsChainPosteriorBackward";
  static constexpr size_t kDifferentiableResults = 3;
  using Signature = decltype(Posterior::posterior);

  static auto save(const auto& /*results*/, const auto&... arguments) {
    return saved_tensors(arguments...);
  }

  static Gradients backward(Wanted wanted, const Gradients& grads, const auto&... saved) {
    const Optional none;
    Gradients all(sizeof...(saved));
    if (grads[1].defined()) {
      all = gradients_by<PullBack>(wanted, {saved...}, grads[1], none, none, std::nullopt);
    }
    // The counts are the log-partition's derivative along the transitions.
    const std::array<Tensor, 5> five{saved...};
    for (const auto& [grad, direction] :
         {std::pair(if_defined(grads[0]), none), {none, if_defined(grads[2])}}) {
      if (grad || direction) {
        const auto [z, e, a, s, f] = ChainPoint{scores_in(five), five[4]}.call<Derivative>(
            grad, none, direction, none, none, none, none, none, none,
            std::array<bool, 5>{false, wanted[0], wanted[1], wanted[2], wanted[3]});
        all = {plus(all[0], e), plus(all[1], a), plus(all[2], s), plus(all[3], f), {}};
      }
    }
    return all;
  }
};

struct FilterFormulas : NoForwardMode<Limited> {
  static constexpr const char* kOp = "aten_ops::_chain_filter";
  static constexpr const char* kNode = "AtenOpsChainFilterBackward";
  static constexpr size_t kDifferentiableResults = 2;
  using Signature = decltype(Posterior::filter);

  static auto save(const auto& /*results*/, const auto&... arguments) {
    return saved_tensors(arguments...);
  }

  static Gradients backward(Wanted wanted, const Gradients& grads, const auto&... saved) {
    return gradients_by<PullBack>(wanted, {saved...}, std::nullopt, if_defined(grads[0]),
                                  if_defined(grads[1]), std::nullopt);
  }
};

// Keeps the last result, the offsets and the five arguments.
struct OfBands : NoForwardMode<Limited> {
  template <typename Results>
  static auto save(const Results& results, const Tensor& e, const Tensor& a, const Optional& s,
                   const Optional& f, const Optional& lengths, at::IntArrayRef offsets,
                   auto... /*keeps*/) {
    const auto all = std::tuple(results);
    return std::tuple_cat(
        std::tuple(std::get<std::tuple_size_v<decltype(all)> - 1>(all), offsets.vec()),
        saved_tensors(e, a, s, f, lengths));
  }
};

struct BandedForward : OfBands {
  static constexpr const char* kOp = "aten_ops::_banded_forward";
  static constexpr const char* kNode = "AtenOpsBandedLogPartitionBackward";
  using Signature = decltype(Sums::banded_forward);

  static Gradients backward(Wanted wanted, const Tensor& g, const Tensor& messages,
                            const Offsets& offsets, const auto&... saved) {
    return gradients_by<BandedBackward>(wanted, {saved...}, g, messages, offsets);
  }
};

struct BandedMarginals : OfBands {
  static constexpr const char* kOp = "aten_ops::_banded_marginals";
  static constexpr const char* kNode = "AtenOpsBandedMarginalsBackward";
  using Signature = decltype(Sums::banded_marginals);

  static Gradients backward(Wanted wanted, const Tensor& g, const Tensor& marginals,
                            const Offsets& offsets, const auto&... saved) {
    return gradients_by<PullBack>(wanted, {saved...}, widen(g).mul(marginals), std::nullopt,
                                  std::nullopt, at::IntArrayRef(offsets));
  }
};

struct BandedViterbi : OfBands {
  static constexpr const char* kOp = "aten_ops::_banded_viterbi";
  static constexpr const char* kNode = "AtenOpsBandedViterbiBackward";
  using Signature = decltype(Paths::banded_viterbi);

  static Gradients backward(Wanted wanted, const Tensor& g, const Tensor& paths,
                            const Offsets& offsets, const auto&... saved) {
    return gradients_by<BandedScoreBackward>(wanted, {saved...}, g, paths, offsets);
  }
};

// Only a call that will be differentiated pays for the backward direction.
std::tuple<Tensor, Tensor> banded_forward(c10::DispatchKeySet keys, const Tensor& e,
                                          const Tensor& a, const Optional& s, const Optional& f,
                                          const Optional& lengths, at::IntArrayRef offsets,
                                          bool keeps) {
  return detail::Kernel<BandedForward>::call(keys, e, a, s, f, lengths, offsets,
                                             keeps || is_differentiated(e, a, s, f));
}

}  // namespace

TORCH_LIBRARY_IMPL(aten_ops, Autograd, m) {
  m.impl("_banded_forward", TORCH_FN(banded_forward));
  bind<BandedMarginals>(m);
  bind<BandedViterbi>(m);
  bind<PosteriorFormulas>(m);
  bind<FilterFormulas>(m);
  bind<PullBack>(m);
  bind<BandedBackward>(m);
  bind<BandedScoreBackward>(m);
}

}  // namespace aten_ops::autograd::for_first_order_chains
