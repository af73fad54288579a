#include <ATen/TensorOperators.h>

#include "native/losses/MultiMarginLoss.h"
#include "registration/Differentiable.h"

// Sample i loses w[y_i] * L_i(x). With g the loss's gradient, backward gives g_i w[y_i] J_i for the
// scores, where J_i is the gradient of L_i, and each class's sum of g_i L_i for the weights.
namespace aten_ops::autograd::for_margin_loss {
namespace {

using at::Tensor;
using Pair = std::tuple<Tensor, Tensor>;
using Weight = std::optional<Tensor>;

// The arguments that are not tensors, in a form that can be saved.
struct Options {
  int64_t p;
  double margin;
  c10::SymInt divisor;
  bool is_reduced;

  auto fields() { return std::tie(p, margin, divisor, is_reduced); }
};

Options options_of(const Tensor& target, int64_t p, double margin, std::string_view reduction) {
  return {p, margin, reduction == "mean" ? target.sym_numel() : 1, reduction != "none"};
}

// The derivatives beyond the first gradient, at one point. A direction is (u, v), for the scores
// and the weights, and either may be undefined. Everything is in the compute type.
class Derivatives {
 public:
  Derivatives(const Tensor& x, Tensor target, const Tensor& weight, Options options)
      : x_(widen(x)),
        target_(std::move(target)),
        weight_(weight.defined() ? widen(weight) : weight),
        options_(std::move(options)) {}

  Pair gradients(const Tensor& g, const Tensor& weight, std::array<bool, 2> wanted) const;

  // How the loss changes along a direction.
  Tensor of_loss(const Tensor& u, const Tensor& v) const;

  // How the scores' gradient does.
  Tensor of_scores_gradient(const Tensor& g, const Tensor& u, const Tensor& v) const {
    const Tensor from_v =
        v.defined() ? std::get<0>(gradients(g, widen(v), {true, false})) : Tensor();
    return plus(from_v, u.defined() && options_.p == 2 ? hessian_times(widen(g), u) : Tensor());
  }

  // How the weights' gradient does.
  Tensor of_weight_gradient(const Tensor& g, const Tensor& u) const {
    const Tensor changes = (as_rows(std::get<0>(gradients(g, {}, {true, false}))) * as_rows(u))
                               .sum(1, /*keepdim=*/true);
    return changes.where(is_target(), 0).sum(0).reshape_symint(weight_.sym_sizes());
  }

 private:
  c10::SymInt classes() const { return x_.dim() == 0 ? 1 : x_.sym_size(-1); }

  Tensor as_rows(const Tensor& tensor) const {
    return tensor.reshape_symint({target_.sym_numel(), classes()});
  }

  // Masks, unlike gather and scatter, have repeatable gradients.
  Tensor is_target() const {
    // Not arange, which would give a plain tensor beside a DTensor.
    const Tensor indices = target_.new_ones_symint({classes()}).cumsum(0) - 1;
    return target_.reshape_symint({target_.sym_numel(), 1}) == indices;
  }

  Tensor hessian_times(const Tensor& g, const Tensor& u) const;

  Tensor x_;
  Tensor target_;
  Tensor weight_;
  Options options_;
};

struct BackwardFormulas {
  static constexpr const char* kOp = "aten_ops::_multi_margin_loss_backward";
  static constexpr const char* kNode = "AtenOpsMultiMarginLossBackwardBackward";
  static constexpr size_t kDifferentiableResults = 2;
  using Signature = decltype(native::multi_margin_loss_backward);

  static auto save(const Pair& /*result*/, const Tensor& g, const Tensor& x, const Tensor& target,
                   int64_t p, double margin, const Weight& weight, c10::SymInt divisor,
                   std::array<bool, 2> /*wanted*/) {
    return std::tuple(g, x, target, weight.value_or(Tensor()),
                      Options{p, margin, std::move(divisor), g.dim() == 0});
  }

  static Gradients backward(Wanted wanted, const Gradients& grads, const Tensor& g, const Tensor& x,
                            const Tensor& target, const Tensor& weight, const Options& options) {
    const Derivatives derivatives(x, target, weight, options);
    const Tensor& u = grads[0];
    const Tensor& v = grads[1];
    // Without a Hessian the scores' share is zero, but autograd takes undefined to mean unused.
    const Tensor of_x = wanted[1] ? derivatives.of_scores_gradient(g, u, v) : Tensor();
    return {wanted[0] ? derivatives.of_loss(u, v) : Tensor(),
            wanted[1] && !of_x.defined() ? at::zeros_like(x) : of_x, Tensor(),
            wanted[3] && u.defined() ? derivatives.of_weight_gradient(g, u) : Tensor()};
  }

  static Pair jvp(Tangents tangents, const Pair& /*result*/, const Tensor& g, const Tensor& x,
                  const Tensor& target, int64_t p, double margin, const Weight& weight,
                  c10::SymInt divisor, std::array<bool, 2> wanted) {
    const Tensor w = weight.value_or(Tensor());
    const Derivatives derivatives(x, target, w, {p, margin, std::move(divisor), g.dim() == 0});
    auto [of_x, of_w] = derivatives.gradients(tangents[0], w.defined() ? widen(w) : w, wanted);
    return {
        wanted[0] ? plus(of_x, derivatives.of_scores_gradient(g, tangents[1], tangents[3])) : of_x,
        wanted[1] ? of_w + derivatives.of_weight_gradient(g, tangents[1]) : of_w};
  }
};

struct Formulas {
  static constexpr const char* kOp = "aten_ops::multi_margin_loss";
  static constexpr const char* kNode = "AtenOpsMultiMarginLossBackward";
  using Signature = decltype(native::multi_margin_loss);

  static auto save(const Tensor& /*result*/, const Tensor& x, const Tensor& target, int64_t p,
                   double margin, const Weight& weight, std::string_view reduction) {
    return std::tuple(x, target, weight.value_or(Tensor()),
                      options_of(target, p, margin, reduction));
  }

  static Gradients backward(Wanted wanted, const Tensor& g, const Tensor& x, const Tensor& target,
                            const Tensor& weight, const Options& options) {
    auto [of_x, of_weight] =
        call<BackwardFormulas>(g, x, target, options.p, options.margin, if_defined(weight),
                               options.divisor, std::array<bool, 2>{wanted[0], wanted[2]});
    return {of_x, Tensor(), of_weight};
  }

  static Tensor jvp(Tangents tangents, const Tensor& /*result*/, const Tensor& x,
                    const Tensor& target, int64_t p, double margin, const Weight& weight,
                    std::string_view reduction) {
    return Derivatives(x, target, weight.value_or(Tensor()),
                       options_of(target, p, margin, reduction))
        .of_loss(tangents[0], tangents[2]);
  }
};

Pair Derivatives::gradients(const Tensor& g, const Tensor& weight,
                            std::array<bool, 2> wanted) const {
  return call<BackwardFormulas>(widen(g), x_, target_, options_.p, options_.margin,
                                if_defined(weight), options_.divisor, wanted);
}

Tensor Derivatives::of_loss(const Tensor& u, const Tensor& v) const {
  Tensor from_u;
  if (u.defined()) {
    const Tensor ones =
        x_.new_ones_symint(options_.is_reduced ? c10::SymIntArrayRef() : target_.sym_sizes());
    const Tensor terms = as_rows(std::get<0>(gradients(ones, weight_, {true, false})) * u);
    from_u = options_.is_reduced ? terms.sum() : terms.sum(1).reshape_symint(target_.sym_sizes());
  }
  return plus(from_u, v.defined()
                          ? call<Formulas>(x_, target_, options_.p, options_.margin,
                                           Weight(widen(v) / at::Scalar(options_.divisor.max(1))),
                                           options_.is_reduced ? "sum" : "none")
                          : Tensor());
}

// Each class with an excess adds 2 (u[j] - u[y]) to its own entry, and takes it from the target's.
// The gradient for p = 1 has the right factor at just those classes.
Tensor Derivatives::hessian_times(const Tensor& g, const Tensor& u) const {
  const Tensor factors = as_rows(std::get<0>(
      call<BackwardFormulas>(g, x_, target_, int64_t{1}, options_.margin, if_defined(weight_),
                             options_.divisor, std::array{true, false})));
  const Tensor mask = is_target();
  const Tensor rows = as_rows(widen(u));
  const Tensor terms =
      (2 * factors * (rows - rows.where(mask, 0).sum(1, /*keepdim=*/true))).masked_fill(mask, 0);
  return (-terms.sum(1, /*keepdim=*/true)).where(mask, terms).reshape_symint(x_.sym_sizes());
}

}  // namespace

TORCH_LIBRARY_IMPL(aten_ops, Autograd, m) {
  bind<Formulas>(m);
  bind<BackwardFormulas>(m);
}

}  // namespace aten_ops::autograd::for_margin_loss
