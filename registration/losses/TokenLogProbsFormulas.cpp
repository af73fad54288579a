#include <ATen/TensorOperators.h>

#include "native/losses/TokenLogProbs.h"
#include "registration/Differentiable.h"
#include "registration/OneHot.h"
#include "registration/losses/Composites.h"
#include "registration/losses/Distribution.h"

// The record is a function of the logits, so the derivatives by those account for it.
namespace aten_ops::autograd::for_tokens {
namespace {

using at::Tensor;
using Maybe = std::optional<Tensor>;
using Triple = std::tuple<Tensor, Tensor, Tensor>;
using Results = std::tuple<Tensor, Tensor, Tensor, Tensor>;

struct Options {
  int64_t ignore_index;
  double temperature;
  std::optional<double> softcap;

  auto fields() { return std::tie(ignore_index, temperature, softcap); }
};

// Takes the three results to and from the outputs of the rows' distributions.
struct Tokens {
  Tensor is_index;
  Distribution distribution;

  Tokens(const Tensor& x, const Tensor& index, const Options& options)
      : is_index(one_hot(index.masked_fill(index == options.ignore_index, -1), x, x.dim() - 1)),
        distribution(x, x.dim() - 1, options.temperature, options.softcap) {}

  Triple picked(const Outputs& outputs) const {
    return {outputs.log_probs.where(is_index, 0).sum(-1), outputs.entropy.squeeze(-1),
            outputs.logsumexp.squeeze(-1)};
  }

  Outputs spread(const Tensor& log_probs, const Tensor& entropy, const Tensor& logsumexp) const {
    const auto kept = [](const Tensor& each) { return each.defined() ? each.unsqueeze(-1) : each; };
    return {log_probs.defined() ? kept(log_probs).where(is_index, 0) : log_probs, kept(entropy),
            kept(logsumexp)};
  }
};

struct BackwardFormulas {
  static constexpr const char* kOp = "aten_ops::_token_log_probs_backward";
  static constexpr const char* kNode = "AtenOpsTokenLogProbsBackwardBackward";
  using Signature = native::TokenLogProbsBackward;

  static auto save(const Tensor& /*result*/, const Maybe& g_log_probs, const Maybe& g_entropy,
                   const Maybe& g_logsumexp, const Tensor& /*record*/, const Tensor& x,
                   const Tensor& index, int64_t ignore_index, double temperature,
                   std::optional<double> softcap) {
    return std::tuple(g_log_probs.value_or(Tensor()), g_entropy.value_or(Tensor()),
                      g_logsumexp.value_or(Tensor()), x, index,
                      Options{ignore_index, temperature, softcap});
  }

  static Gradients backward(Wanted wanted, const Tensor& u, const Tensor& g_log_probs,
                            const Tensor& g_entropy, const Tensor& g_logsumexp, const Tensor& x,
                            const Tensor& index, const Options& options) {
    const Tokens tokens(x, index, options);
    const Outputs tangents = tokens.distribution.along(u);
    const auto [of_log_probs, of_entropy, of_logsumexp] = tokens.picked(tangents);
    const Outputs grads = tokens.spread(g_log_probs, g_entropy, g_logsumexp);
    return {wanted[0] ? of_log_probs : Tensor(),
            wanted[1] ? of_entropy : Tensor(),
            wanted[2] ? of_logsumexp : Tensor(),
            Tensor(),
            wanted[4] ? tokens.distribution.hessian_times(grads, u, tangents) : Tensor(),
            Tensor()};
  }

  static Tensor jvp(Tangents tangents, const Tensor& /*result*/, const Maybe& g_log_probs,
                    const Maybe& g_entropy, const Maybe& g_logsumexp, const Tensor& /*record*/,
                    const Tensor& x, const Tensor& index, int64_t ignore_index, double temperature,
                    std::optional<double> softcap) {
    const Tokens tokens(x, index, {ignore_index, temperature, softcap});
    const Distribution& distribution = tokens.distribution;
    const Outputs grads =
        tokens.spread(g_log_probs.value_or(Tensor()), g_entropy.value_or(Tensor()),
                      g_logsumexp.value_or(Tensor()));
    return distribution.gradient(tokens.spread(tangents[0], tangents[1], tangents[2])) +
           distribution.hessian_times(grads, tangents[4], distribution.along(tangents[4]));
  }
};

struct Formulas {
  static constexpr const char* kOp = "aten_ops::_token_log_probs";
  static constexpr const char* kNode = "AtenOpsTokenLogProbsBackward";
  static constexpr size_t kDifferentiableResults = 3;
  using Signature = native::TokenLogProbs;

  static auto save(const Results& results, const Tensor& x, const Tensor& index,
                   int64_t ignore_index, double temperature, std::optional<double> softcap) {
    return std::tuple(std::get<3>(results), x, index, Options{ignore_index, temperature, softcap});
  }

  static Gradients backward(Wanted /*wanted*/, const Gradients& grads, const Tensor& record,
                            const Tensor& x, const Tensor& index, const Options& options) {
    return {call<BackwardFormulas>(if_defined(grads[0]), if_defined(grads[1]), if_defined(grads[2]),
                                   record, x, index, options.ignore_index, options.temperature,
                                   options.softcap),
            Tensor()};
  }

  static Triple jvp(Tangents tangents, const Results& /*results*/, const Tensor& x,
                    const Tensor& index, int64_t ignore_index, double temperature,
                    std::optional<double> softcap) {
    const Tokens tokens(x, index, {ignore_index, temperature, softcap});
    return tokens.picked(tokens.distribution.along(tangents[0]));
  }
};

}  // namespace

TORCH_LIBRARY_IMPL(aten_ops, Autograd, m) {
  bind<Formulas>(m);
  bind<BackwardFormulas>(m);
}

}  // namespace aten_ops::autograd::for_tokens

std::tuple<at::Tensor, at::Tensor, at::Tensor> aten_ops::composite::token_log_probs(
    const at::Tensor& self, const at::Tensor& index, int64_t ignore_index, double temperature,
    std::optional<double> softcap) {
  auto [log_probs, entropy, logsumexp, record] = autograd::call<autograd::for_tokens::Formulas>(
      self, index, ignore_index, temperature, softcap);
  return {std::move(log_probs), std::move(entropy), std::move(logsumexp)};
}
