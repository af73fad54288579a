#include <ATen/TensorOperators.h>

#include "native/losses/linear/LinearLogits.h"
#include "registration/Differentiable.h"
#include "registration/OneHot.h"
#include "registration/losses/Distribution.h"

// Forward mode and the higher orders of the linear losses compute all logits, in the compute type.
// The record and the kept weights are functions of the other arguments, so the derivatives by those
// account for them.
namespace aten_ops::autograd::for_linear {
namespace {

using at::Tensor;
using Maybe = std::optional<Tensor>;
using Triple = std::tuple<Tensor, Tensor, Tensor>;
using Four = std::array<Tensor, 4>;  // for the log-probability, entropy, logsumexp and smoothing

struct Options {
  int64_t ignore_index;
  double temperature;
  std::optional<double> softcap;
  bool is_loss;
  std::optional<int64_t> workspace;

  auto fields() { return std::tie(ignore_index, temperature, softcap, is_loss, workspace); }
};

Tensor given(const Maybe& tensor) {
  return tensor.value_or(Tensor());
}

// a b, which no setting for matmul precision reaches. Undefined counts as zero.
Tensor product(const Tensor& a, const Tensor& b) {
  static const auto op =
      find_operator<Tensor(const Tensor&, const Tensor&)>("aten_ops::linear_combination");
  return a.defined() && b.defined() ? op.call(b, a) : Tensor();
}

// Values, tangents or gradients of the layer, in the compute type, with the input as a matrix.
struct Layer {
  Tensor input;
  Tensor weight;
  Tensor bias;
};

// All tokens' distributions. A number of a token is a column here.
class Point {
 public:
  Point(const Tensor& input, const Tensor& weight, const Tensor& bias, const Tensor& index,
        const Tensor& shares, const Options& options)
      : shape_(index.sym_sizes()),
        index_(index.flatten()),
        is_loss_(options.is_loss),
        has_index_((index_ != options.ignore_index).unsqueeze(1)),
        layer_(layer(input, weight, bias)),
        logits_(plus(product(layer_.input, layer_.weight.t()), layer_.bias)),
        is_index_(one_hot(index_, logits_, 1).logical_and(has_index_)),
        shares_(shares),
        distribution_(logits_, 1, options.temperature, options.softcap) {}

  Layer layer(const Tensor& input, const Tensor& weight, const Tensor& bias) const {
    const auto wide = [](const Tensor& each) { return each.defined() ? widen(each) : each; };
    return {input.defined()
                ? counted(widen(input).reshape_symint({index_.sym_size(0), input.sym_size(-1)}))
                : input,
            wide(weight), wide(bias)};
  }

  Tensor logits_along(const Layer& u) const {
    const Tensor of_weight = u.weight.defined() ? product(layer_.input, u.weight.t()) : Tensor();
    return plus(plus(product(u.input, layer_.weight.t()), of_weight), u.bias).expand_as(logits_);
  }

  Outputs along(const Tensor& u) const { return distribution_.along(u); }

  // The results' tangents, from those of the outputs and of the shares.
  Four results(const Outputs& tangents, const Tensor& of_shares) const {
    const auto smoothing = [&](const Tensor& shares, const Tensor& log_probs) {
      return -distribution_.sum(times(shares.expand_as(log_probs), log_probs));
    };
    const Tensor zeros = at::zeros_like(tangents.logsumexp);
    Four columns{distribution_.sum(tangents.log_probs.where(is_index_, 0)),
                 is_loss_ ? zeros : tangents.entropy, tangents.logsumexp,
                 shares_.defined() ? smoothing(shares_, tangents.log_probs) : zeros};
    if (of_shares.defined()) {
      columns[3] = columns[3] + smoothing(of_shares, log_probs());
    }
    for (Tensor& each : columns) {
      each = counted(each).view_symint(shape_).clone();
    }
    return columns;
  }

  // The outputs' gradients, from the results'.
  Outputs spread(const Four& grads, const Tensor& shares) const {
    const Tensor of_index = grads[0].defined() ? column(grads[0]).where(is_index_, 0) : Tensor();
    const Tensor of_all =
        grads[3].defined() && shares.defined() ? -column(grads[3]) * shares : Tensor();
    return {plus(of_index, of_all), is_loss_ ? Tensor() : column(grads[1]),
            plus(column(grads[2]), at::zeros_like(has_index_, logits_.scalar_type()))};
  }

  Tensor logits_gradient(const Outputs& grads) const { return distribution_.gradient(grads); }

  Tensor hessian_times(const Outputs& grads, const Tensor& u, const Outputs& tangents) const {
    return distribution_.hessian_times(grads, u, tangents);
  }

  // How the layer's gradients change, if the logits' gradient `g` changes by `change` and the layer
  // by `u`.
  Triple change_of_gradients(const Tensor& g, const Tensor& change, const Layer& u,
                             std::array<bool, 3> wanted) const {
    c10::SymDimVector shape = shape_;
    shape.push_back(layer_.input.sym_size(1));
    return {
        wanted[0]
            ? counted(plus(product(change, layer_.weight), product(g, u.weight))).view_symint(shape)
            : Tensor(),
        wanted[1] ? plus(product(change.t(), layer_.input), product(g.t(), u.input)) : Tensor(),
        wanted[2] ? change.sum(0) : Tensor()};
  }

  const Tensor& log_probs() const { return distribution_.log_probs(); }

  // For the smoothing's gradient, and the log-probabilities or their tangent.
  Tensor shares_gradient(const Tensor& grad, const Tensor& log_probs) const {
    return grad.defined() ? -times(column(grad).expand_as(log_probs), log_probs).sum(0) : Tensor();
  }

 private:
  Tensor counted(const Tensor& rows) const { return is_loss_ ? rows.where(has_index_, 0) : rows; }
  Tensor column(const Tensor& grad) const {
    return grad.defined() ? counted(grad.flatten().unsqueeze(1)) : grad;
  }

  c10::SymDimVector shape_;
  Tensor index_;
  bool is_loss_;
  Tensor has_index_;
  Layer layer_;
  Tensor logits_;
  Tensor is_index_;
  Tensor shares_;
  Distribution distribution_;
};

struct BackwardFormulas {
  static constexpr const char* kOp = "aten_ops::_linear_logits_backward";
  static constexpr const char* kNode = "AtenOpsLinearLogitsBackwardBackward";
  static constexpr size_t kDifferentiableResults = 3;
  using Signature = native::LinearLogitsBackward;

  static auto save(const Triple& /*results*/, const Maybe& g0, const Maybe& g1, const Maybe& g2,
                   const Maybe& g3, const Tensor& /*record*/, const Tensor& /*kept*/,
                   const Tensor& x, const Tensor& w, const Maybe& b, const Tensor& index,
                   const Maybe& shares, int64_t ignore_index, double temperature,
                   std::optional<double> softcap, bool is_loss, std::optional<int64_t> workspace,
                   std::array<bool, 3> /*wanted*/) {
    return std::tuple(given(g0), given(g1), given(g2), given(g3), x, w, given(b), index,
                      given(shares),
                      Options{ignore_index, temperature, softcap, is_loss, workspace});
  }

  static Gradients backward(Wanted wanted, const Gradients& incoming, const Tensor& g0,
                            const Tensor& g1, const Tensor& g2, const Tensor& g3, const Tensor& x,
                            const Tensor& w, const Tensor& b, const Tensor& index,
                            const Tensor& shares, const Options& options) {
    const Point point(x, w, b, index, shares, options);
    const Layer u = point.layer(incoming[0], incoming[1], incoming[2]);
    const Tensor of_logits = point.logits_along(u);
    const Outputs tangents = point.along(of_logits);
    const Outputs grads = point.spread({g0, g1, g2, g3}, shares);
    Gradients gradients(11);
    const Four of_grads = point.results(tangents, {});
    for (size_t i = 0; i < of_grads.size(); ++i) {
      gradients[i] = wanted[i] ? of_grads.at(i) : Tensor();
    }
    std::tie(gradients[6], gradients[7], gradients[8]) = point.change_of_gradients(
        point.logits_gradient(grads), point.hessian_times(grads, of_logits, tangents), u,
        {wanted[6], wanted[7], wanted[8]});
    gradients[10] = wanted[10] ? point.shares_gradient(g3, tangents.log_probs) : Tensor();
    return gradients;
  }

  static Triple jvp(Tangents t, const Triple& /*results*/, const Maybe& g0, const Maybe& g1,
                    const Maybe& g2, const Maybe& g3, const Tensor& /*record*/,
                    const Tensor& /*kept*/, const Tensor& x, const Tensor& w, const Maybe& b,
                    const Tensor& index, const Maybe& shares, int64_t ignore_index,
                    double temperature, std::optional<double> softcap, bool is_loss,
                    std::optional<int64_t> workspace, std::array<bool, 3> wanted) {
    const Point point(x, w, given(b), index, given(shares),
                      {ignore_index, temperature, softcap, is_loss, workspace});
    const Layer u = point.layer(t[6], t[7], t[8]);
    const Tensor of_logits = point.logits_along(u);
    const Outputs grads = point.spread({given(g0), given(g1), given(g2), given(g3)}, given(shares));
    Tensor change = point.logits_gradient(point.spread({t[0], t[1], t[2], t[3]}, given(shares))) +
                    point.hessian_times(grads, of_logits, point.along(of_logits));
    if (t[10].defined()) {
      change = change + point.logits_gradient(
                            point.spread({Tensor(), Tensor(), Tensor(), given(g3)}, t[10]));
    }
    return point.change_of_gradients(point.logits_gradient(grads), change, u, wanted);
  }
};

struct Formulas {
  static constexpr const char* kOp = "aten_ops::_linear_logits";
  static constexpr const char* kNode = "AtenOpsLinearLogitsBackward";
  static constexpr size_t kDifferentiableResults = 4;
  using Signature = native::LinearLogits;

  static auto save(const native::LinearResults& results, const Tensor& x, const Tensor& w,
                   const Maybe& b, const Tensor& index, const Maybe& shares, int64_t ignore_index,
                   double temperature, std::optional<double> softcap, bool is_loss,
                   std::optional<int64_t> workspace, const std::optional<c10::SymInt>& /*kept*/) {
    return std::tuple(std::get<4>(results), std::get<5>(results), x, w, given(b), index,
                      given(shares),
                      Options{ignore_index, temperature, softcap, is_loss, workspace});
  }

  static Gradients backward(Wanted wanted, const Gradients& grads, const Tensor& record,
                            const Tensor& kept, const Tensor& x, const Tensor& w, const Tensor& b,
                            const Tensor& index, const Tensor& shares, const Options& options) {
    Gradients gradients(5);
    if (wanted[0] || wanted[1] || wanted[2]) {
      std::tie(gradients[0], gradients[1], gradients[2]) = call<BackwardFormulas>(
          if_defined(grads[0]), if_defined(grads[1]), if_defined(grads[2]), if_defined(grads[3]),
          record, kept, x, w, if_defined(b), index, if_defined(shares), options.ignore_index,
          options.temperature, options.softcap, options.is_loss, options.workspace,
          std::array<bool, 3>{wanted[0], wanted[1], wanted[2]});
    }
    if (wanted[4]) {
      const Point point(x, w, b, index, shares, options);
      gradients[4] = point.shares_gradient(grads[3], point.log_probs());
    }
    return gradients;
  }

  static Four jvp(Tangents t, const native::LinearResults& /*results*/, const Tensor& x,
                  const Tensor& w, const Maybe& b, const Tensor& index, const Maybe& shares,
                  int64_t ignore_index, double temperature, std::optional<double> softcap,
                  bool is_loss, std::optional<int64_t> workspace,
                  const std::optional<c10::SymInt>& /*kept*/) {
    const Point point(x, w, given(b), index, given(shares),
                      {ignore_index, temperature, softcap, is_loss, workspace});
    return point.results(point.along(point.logits_along(point.layer(t[0], t[1], t[2]))), t[4]);
  }
};

}  // namespace

TORCH_LIBRARY_IMPL(aten_ops, Autograd, m) {
  bind<Formulas>(m);
  bind<BackwardFormulas>(m);
}

}  // namespace aten_ops::autograd::for_linear
