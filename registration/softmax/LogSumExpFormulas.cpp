#include <ATen/TensorOperators.h>

#include "native/softmax/LogSumExp.h"
#include "registration/Differentiable.h"

// The backward operator is g * w, with g the result's gradient and w the weights of x: its softmax,
// or zeros for a row of -inf.
namespace aten_ops::autograd::for_logsumexp {
namespace {

using at::Tensor;

// The reduced dimensions of a tensor, in a form that can be saved.
class Reduction {
 public:
  Reduction() = default;
  Reduction(const Tensor& x, at::OptionalIntArrayRef dim)
      : dims_(native::reduced_dims("aten_ops::logsumexp", x, dim)) {}

  at::OptionalIntArrayRef dim() const {
    return dims_.empty() ? at::OptionalIntArrayRef()
                         : at::OptionalIntArrayRef(c10::IntArrayRef(dims_));
  }

  c10::SymDimVector kept_shape(const Tensor& x) const {
    return native::reduced_shape(x, dims_, /*keepdim=*/true);
  }

  Tensor sum(const Tensor& tensor, bool keepdim = true) const { return tensor.sum(dim(), keepdim); }

  Tensor weights(const Tensor& x) const;

  auto fields() { return std::tie(dims_); }

  // The Jacobian of the weights, which is symmetric, times `vector`.
  Tensor jacobian_times(const Tensor& vector, const Tensor& w) const {
    return w * (vector - sum(vector * w));
  }

 private:
  c10::DimVector dims_;
};

struct BackwardFormulas {
  static constexpr const char* kOp = "aten_ops::_logsumexp_backward";
  static constexpr const char* kNode = "AtenOpsLogsumexpBackwardBackward";
  using Signature = decltype(native::logsumexp_backward);

  static auto save(const Tensor& /*result*/, const Tensor& g, const Tensor& x,
                   at::OptionalIntArrayRef dim) {
    return std::tuple(g, x, Reduction(x, dim));
  }

  static Gradients backward(Wanted wanted, const Tensor& grad, const Tensor& g, const Tensor& x,
                            const Reduction& reduction) {
    const Tensor w = reduction.weights(x);
    return {wanted[0] ? reduction.sum(grad * w) : Tensor(),
            wanted[1] ? g * reduction.jacobian_times(grad, w) : Tensor()};
  }

  static Tensor jvp(Tangents tangents, const Tensor& /*result*/, const Tensor& g, const Tensor& x,
                    at::OptionalIntArrayRef dim) {
    const Reduction reduction(x, dim);
    const Tensor w = reduction.weights(x);
    return tangents[0] * w + g * reduction.jacobian_times(tangents[1], w);
  }
};

Tensor Reduction::weights(const Tensor& x) const {
  const Tensor wide = widen(x);
  return call<BackwardFormulas>(wide.new_ones_symint(kept_shape(x)), wide, dim());
}

struct Formulas {
  static constexpr const char* kOp = "aten_ops::logsumexp";
  static constexpr const char* kNode = "AtenOpsLogsumexpBackward";
  using Signature = decltype(native::logsumexp);

  static auto save(const Tensor& /*result*/, const Tensor& x, at::OptionalIntArrayRef dim,
                   bool /*keepdim*/) {
    return std::tuple(x, Reduction(x, dim));
  }

  static Gradients backward(Wanted /*wanted*/, const Tensor& g, const Tensor& x,
                            const Reduction& reduction) {
    return {call<BackwardFormulas>(g.reshape_symint(reduction.kept_shape(x)), x, reduction.dim())};
  }

  static Tensor jvp(Tangents tangents, const Tensor& /*result*/, const Tensor& x,
                    at::OptionalIntArrayRef dim, bool keepdim) {
    const Reduction reduction(x, dim);
    return reduction.sum(tangents[0] * reduction.weights(x), keepdim);
  }
};

}  // namespace

TORCH_LIBRARY_IMPL(aten_ops, Autograd, m) {
  bind<Formulas>(m);
  bind<BackwardFormulas>(m);
}

}  // namespace aten_ops::autograd::for_logsumexp
