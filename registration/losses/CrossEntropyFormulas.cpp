#include <ATen/TensorOperators.h>
#include <ATen/TensorSubclassLikeUtils.h>

#include "native/losses/CrossEntropy.h"
#include "registration/Differentiable.h"
#include "registration/OneHot.h"
#include "registration/losses/Composites.h"
#include "registration/losses/Distribution.h"

// A row loses -sum(shares * log p) + z_loss * logsumexp^2, where a class's share is its weight
// times its smoothed probability in the target. The record is a function of the other arguments, so
// the derivatives by those account for it.
namespace aten_ops::autograd::for_cross_entropy {
namespace {

using at::Tensor;
using Maybe = std::optional<Tensor>;
using Results = std::tuple<Tensor, Tensor, Tensor>;

struct Options {
  int64_t ignore_index;
  double smoothing;
  double z_loss;
  std::optional<double> softcap;

  auto fields() { return std::tie(ignore_index, smoothing, z_loss, softcap); }
};

// The rows' losses at one point. A value of a row keeps the classes' dimension.
class Losses {
 public:
  Losses(const Tensor& x, const Tensor& target, const Tensor& weight, const Options& options)
      : options_(options),
        dim_(native::class_dim(x)),
        is_counted_(target.is_floating_point() ? Tensor()
                                               : (target != options.ignore_index).unsqueeze(dim_)),
        chosen_(is_counted_.defined() ? one_hot(target, x, dim_).logical_and(is_counted_) : target),
        distribution_(counted(x), dim_, 1, options.softcap),
        weight_(by_class(weight)) {}

  const Distribution& distribution() const { return distribution_; }

  // The gradient of each row's loss.
  Tensor of_rows(const Tensor& grad, const Tensor& divisor) const {
    const Tensor each = grad.dim() == 0 ? grad : grad.unsqueeze(dim_);
    return counted(divisor.defined() ? each / divisor : each);
  }

  // The reverse: the rows' values, as the result has them.
  Tensor reduced(const Tensor& values, bool is_reduced, const Tensor& divisor) const {
    const Tensor total = is_reduced ? values.sum() : values.squeeze(dim_);
    return divisor.defined() ? total / divisor : total;
  }

  // The gradients of the distribution's outputs.
  Outputs grads_for(const Tensor& g) const {
    return {-g * shares(), Tensor(), of_z_loss(g * distribution_.logsumexp())};
  }

  Tensor along(const Outputs& tangents) const {
    return counted(plus(-distribution_.sum(shares() * tangents.log_probs),
                        of_z_loss(distribution_.logsumexp() * tangents.logsumexp)));
  }

  // How the logits' gradient changes along `u`, whose tangents these are.
  Tensor hessian_times(const Tensor& g, const Tensor& u, const Outputs& tangents) const {
    const Tensor result = distribution_.hessian_times(grads_for(g), u, tangents);
    const Tensor curvature = of_z_loss(g * tangents.logsumexp);
    return curvature.defined() ? result + distribution_.gradient({{}, {}, curvature}) : result;
  }

  // The shares' tangent, from those of the target and the weight. Undefined if neither has one.
  Tensor change_of_shares(const Tensor& of_target, const Tensor& of_weight) const {
    return plus(is_counted_.defined() ? Tensor() : weighted(widen(of_target) * kept()),
                of_weight.defined() ? smoothed() * by_class(of_weight) : Tensor());
  }

  // That of each row's count.
  Tensor change_of_counts(const Tensor& of_weight) const {
    return is_counted_.defined() && of_weight.defined()
               ? distribution_.sum(by_class(of_weight).where(chosen_, 0))
               : Tensor();
  }

  // The next two take the shares' gradient, as -g * log_probs.
  Tensor target_gradient(const Tensor& g, const Tensor& log_probs) const {
    return times(weighted(g * -kept()), log_probs);
  }

  Tensor weight_gradient(const Tensor& g, const Tensor& log_probs, const Tensor& of_counts) const {
    const Tensor terms =
        plus(g.defined() ? times(-g * smoothed(), log_probs) : Tensor(),
             of_counts.defined() && is_counted_.defined() ? of_counts.where(chosen_, 0) : Tensor());
    return terms.defined() ? terms.sum_to_size_symint(weight_.sym_sizes()).flatten() : terms;
  }

 private:
  double kept() const { return 1 - options_.smoothing; }

  Tensor counted(const Tensor& values) const {
    return is_counted_.defined() ? values.where(is_counted_, 0) : values;
  }

  Tensor by_class(const Tensor& vector) const {
    if (!vector.defined()) {
      return vector;
    }
    c10::SymDimVector shape(chosen_.dim(), 1);
    shape[dim_] = vector.sym_size(0);
    return widen(vector).view_symint(shape);
  }

  Tensor weighted(const Tensor& values) const {
    return weight_.defined() ? values * weight_ : values;
  }

  Tensor smoothed() const {
    const Tensor chosen = chosen_.to(distribution_.log_probs().scalar_type());
    const c10::SymFloat even = c10::SymFloat(options_.smoothing) / chosen.sym_size(dim_);
    return options_.smoothing == 0 ? chosen : counted(chosen * kept() + at::Scalar(even));
  }

  Tensor shares() const { return weighted(smoothed()); }

  Tensor of_z_loss(const Tensor& values) const {
    return options_.z_loss == 0 ? Tensor() : values * (2 * options_.z_loss);
  }

  Options options_;
  int64_t dim_;
  Tensor is_counted_;  // undefined with probabilities
  Tensor chosen_;      // those, or a mask
  Distribution distribution_;
  Tensor weight_;
};

struct BackwardFormulas {
  static constexpr const char* kOp = "aten_ops::_cross_entropy_backward";
  static constexpr const char* kNode = "AtenOpsCrossEntropyBackwardBackward";
  using Signature = native::CrossEntropyBackward;

  static auto save(const Tensor& /*result*/, const Tensor& grad, const Maybe& divisor,
                   const Tensor& /*record*/, const Tensor& x, const Tensor& target,
                   const Maybe& weight, int64_t ignore_index, double smoothing, double z_loss,
                   std::optional<double> softcap) {
    return std::tuple(grad, divisor.value_or(Tensor()), x, target, weight.value_or(Tensor()),
                      Options{ignore_index, smoothing, z_loss, softcap});
  }

  static Gradients backward(Wanted wanted, const Tensor& u, const Tensor& grad,
                            const Tensor& divisor, const Tensor& x, const Tensor& target,
                            const Tensor& weight, const Options& options) {
    const Losses losses(x, target, weight, options);
    const Tensor g = losses.of_rows(grad, divisor);
    const Outputs tangents = losses.distribution().along(u);
    return {wanted[0] ? losses.reduced(losses.along(tangents), grad.dim() == 0, divisor) : Tensor(),
            Tensor(),
            Tensor(),
            wanted[3] ? losses.hessian_times(g, u, tangents) : Tensor(),
            wanted[4] ? losses.target_gradient(g, tangents.log_probs) : Tensor(),
            wanted[5] ? losses.weight_gradient(g, tangents.log_probs, {}) : Tensor()};
  }

  static Tensor jvp(Tangents tangents, const Tensor& /*result*/, const Tensor& grad,
                    const Maybe& given_divisor, const Tensor& /*record*/, const Tensor& x,
                    const Tensor& target, const Maybe& weight, int64_t ignore_index,
                    double smoothing, double z_loss, std::optional<double> softcap) {
    const Losses losses(x, target, weight.value_or(Tensor()),
                        {ignore_index, smoothing, z_loss, softcap});
    const Distribution& distribution = losses.distribution();
    const Tensor divisor = given_divisor.value_or(Tensor());
    const Tensor g = losses.of_rows(grad, divisor);
    Outputs changes = losses.grads_for(losses.of_rows(tangents[0], divisor));
    if (const Tensor shares = losses.change_of_shares(tangents[4], tangents[5]); shares.defined()) {
      changes.log_probs = changes.log_probs - g * shares;
    }
    return distribution.gradient(changes) +
           losses.hessian_times(g, tangents[3], distribution.along(tangents[3]));
  }
};

// A mean's divisor counts as a constant. Where it is none, the composite operator divides.
struct Formulas {
  static constexpr const char* kOp = "aten_ops::_cross_entropy";
  static constexpr const char* kNode = "AtenOpsCrossEntropyBackward";
  static constexpr size_t kDifferentiableResults = 2;
  using Signature = native::CrossEntropy;

  static Tensor divisor_in(const Results& results, std::string_view reduction) {
    return reduction == "mean" ? std::get<1>(results).detach() : Tensor();
  }

  static auto save(const Results& results, const Tensor& x, const Tensor& target,
                   const Maybe& weight, int64_t ignore_index, std::string_view reduction,
                   double smoothing, double z_loss, std::optional<double> softcap) {
    return std::tuple(divisor_in(results, reduction), std::get<2>(results), x, target,
                      weight.value_or(Tensor()), Options{ignore_index, smoothing, z_loss, softcap});
  }

  static Gradients backward(Wanted wanted, const Gradients& grads, const Tensor& divisor,
                            const Tensor& record, const Tensor& x, const Tensor& target,
                            const Tensor& weight, const Options& options) {
    Gradients gradients(3);
    if (wanted[0] && grads[0].defined()) {
      gradients[0] = call<BackwardFormulas>(grads[0], if_defined(divisor), record, x, target,
                                            if_defined(weight), options.ignore_index,
                                            options.smoothing, options.z_loss, options.softcap);
    }
    if (wanted[1] || wanted[2]) {
      const Losses losses(x, target, weight, options);
      const Tensor& log_probs = losses.distribution().log_probs();
      const Tensor g = grads[0].defined() ? losses.of_rows(grads[0], divisor) : Tensor();
      const Tensor of_counts = grads[1].defined() ? losses.of_rows(grads[1], {}) : Tensor();
      gradients[1] = wanted[1] && g.defined() ? losses.target_gradient(g, log_probs) : Tensor();
      gradients[2] = wanted[2] ? losses.weight_gradient(g, log_probs, of_counts) : Tensor();
    }
    return gradients;
  }

  static std::tuple<Tensor, Tensor> jvp(Tangents tangents, const Results& results, const Tensor& x,
                                        const Tensor& target, const Maybe& weight,
                                        int64_t ignore_index, std::string_view reduction,
                                        double smoothing, double z_loss,
                                        std::optional<double> softcap) {
    const Losses losses(x, target, weight.value_or(Tensor()),
                        {ignore_index, smoothing, z_loss, softcap});
    const Distribution& distribution = losses.distribution();
    Tensor change = losses.along(distribution.along(tangents[0]));
    if (const Tensor shares = losses.change_of_shares(tangents[1], tangents[2]); shares.defined()) {
      change = change - distribution.sum(times(shares, distribution.log_probs()));
    }
    const bool is_reduced = reduction != "none";
    const Tensor counts = losses.change_of_counts(tangents[2]);
    return {losses.reduced(change, is_reduced, divisor_in(results, reduction)),
            counts.defined() ? losses.reduced(counts, is_reduced, {})
                             : at::zeros_like(std::get<1>(results))};
  }
};

}  // namespace

TORCH_LIBRARY_IMPL(aten_ops, Autograd, m) {
  bind<Formulas>(m);
  bind<BackwardFormulas>(m);
}

}  // namespace aten_ops::autograd::for_cross_entropy

at::Tensor aten_ops::composite::cross_entropy(const at::Tensor& self, const at::Tensor& target,
                                              const std::optional<at::Tensor>& weight,
                                              int64_t ignore_index, std::string_view reduction,
                                              double label_smoothing, double z_loss,
                                              std::optional<double> softcap) {
  // As in stock, one row's index may come as a vector.
  const bool is_wrapped = self.dim() == 1 && target.dim() == 1 && !target.is_floating_point() &&
                          target.sym_size(0) == 1;
  // The divisor may have a derivative, or be the sum of several shards' counts.
  const bool divides =
      reduction == "mean" && (autograd::is_differentiated(weight) ||
                              at::areAnyTensorSubclassLike({self, target, weight.value_or(self)}));
  const auto [loss, count, record] = autograd::call<autograd::for_cross_entropy::Formulas>(
      self, is_wrapped ? target.squeeze(0) : target, weight, ignore_index,
      divides ? "sum" : reduction, label_smoothing, z_loss, softcap);
  return divides ? loss / count : loss;
}
