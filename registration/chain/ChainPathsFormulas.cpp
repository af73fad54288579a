#include <ATen/TensorOperators.h>

#include "native/chain/ChainPaths.h"
#include "registration/chain/ChainPoint.h"

// With the paths fixed, the score is linear: it gathers, and its backward scatters.
namespace aten_ops::autograd::for_paths {
namespace {

using at::Tensor;
using native::chain::ScoresTuple;
using Native = native::ChainPaths<true>;
using Optional = std::optional<Tensor>;
using Flags = std::array<bool, 4>;

constexpr size_t kGrad = 5;  // among the tensor arguments of backward

struct ScoreFormulas {
  static constexpr const char* kOp = "aten_ops::_chain_score";
  static constexpr const char* kNode = "AtenOpsChainScoreBackward";
  using Signature = decltype(Native::score);

  template <typename... Tensors>
  static auto save(const Tensor& /*result*/, const Tensors&... arguments) {
    return saved_tensors(arguments...);
  }

  static Gradients backward(Wanted wanted, const Tensor& g, const Tensor& e, const Tensor& a,
                            const Tensor& s, const Tensor& f, const Tensor& lengths,
                            const Tensor& paths);

  static Tensor jvp(Tangents tangents, const Tensor& /*result*/, const Tensor& /*e*/,
                    const Tensor& /*a*/, const Optional& /*s*/, const Optional& /*f*/,
                    const Optional& lengths, const Tensor& paths) {
    return ChainPoint{scores_in(tangents), lengths.value_or(Tensor())}.call<ScoreFormulas>(paths);
  }
};

// A sequence without a path borrows one, and its score is dropped.
Tensor score_or_zero(const ChainPoint& point, const Tensor& paths) {
  const Tensor is_absent = paths.select(-1, 0) < 0;
  if (TORCH_GUARD_OR_FALSE(point.scores[0].sym_size(-1).sym_eq(0))) {
    return at::zeros_like(is_absent, point.scores[0].options());
  }
  return point.call<ScoreFormulas>(paths.clamp_min(0)).masked_fill(is_absent, 0);
}

struct BackwardFormulas {
  static constexpr const char* kOp = "aten_ops::_chain_score_backward";
  static constexpr const char* kNode = "AtenOpsChainScoreBackwardBackward";
  static constexpr size_t kDifferentiableResults = 4;
  using Signature = decltype(Native::score_backward);

  static auto save(const ScoresTuple& /*result*/, const Tensor& e, const Tensor& a,
                   const Optional& /*s*/, const Optional& /*f*/, const Optional& lengths,
                   const Tensor& /*g*/, const Tensor& paths, Flags /*wanted*/) {
    return saved_tensors(e, a, lengths, paths);
  }

  static Gradients backward(Wanted /*wanted*/, const Gradients& grads, const Tensor& e,
                            const Tensor& a, const Tensor& lengths, const Tensor& paths) {
    const ChainPoint point{{grads[0].defined() ? grads[0] : at::zeros_like(e),
                            grads[1].defined() ? grads[1] : at::zeros_like(a), grads[2], grads[3]},
                           lengths};
    Gradients all(kGrad + 2);
    all[kGrad] = score_or_zero(point, paths);
    return all;
  }

  static ScoresTuple jvp(Tangents tangents, const ScoresTuple& /*result*/, const Tensor& e,
                         const Tensor& a, const Optional& s, const Optional& f,
                         const Optional& lengths, const Tensor& /*g*/, const Tensor& paths,
                         Flags wanted) {
    return call<BackwardFormulas>(e, a, s, f, lengths, tangents[kGrad], paths, wanted);
  }
};

Gradients ScoreFormulas::backward(Wanted wanted, const Tensor& g, const Tensor& e, const Tensor& a,
                                  const Tensor& s, const Tensor& f, const Tensor& lengths,
                                  const Tensor& paths) {
  const ChainPoint point{{e, a, s, f}, lengths};
  return with_scores(point.call<BackwardFormulas>(g, paths, wanted_scores(wanted)), kGrad + 1);
}

struct ViterbiFormulas {
  static constexpr const char* kOp = "aten_ops::chain_viterbi";
  static constexpr const char* kNode = "AtenOpsChainViterbiBackward";
  using Signature = decltype(Native::viterbi);
  using Result = std::tuple<Tensor, Tensor>;

  template <typename... Tensors>
  static auto save(const Result& result, const Tensors&... arguments) {
    return saved_tensors(std::get<1>(result), arguments...);
  }

  template <typename... Tensors>
  static Gradients backward(Wanted wanted, const Tensor& g, const Tensor& paths,
                            const Tensors&... saved) {
    Gradients all = ScoreFormulas::backward(wanted, g, saved..., paths);
    all.pop_back();
    return all;
  }

  static Tensor jvp(Tangents tangents, const Result& result, const Tensor& /*e*/,
                    const Tensor& /*a*/, const Optional& /*s*/, const Optional& /*f*/,
                    const Optional& lengths) {
    return score_or_zero({scores_in(tangents), lengths.value_or(Tensor())}, std::get<1>(result));
  }
};

}  // namespace

TORCH_LIBRARY_IMPL(aten_ops, Autograd, m) {
  bind<ViterbiFormulas>(m);
  bind<ScoreFormulas>(m);
  bind<BackwardFormulas>(m);
}

}  // namespace aten_ops::autograd::for_paths
