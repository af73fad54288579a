#include <ATen/TensorOperators.h>

#include "dispatch/Types.h"
#include "native/softmax/Softmax.h"
#include "native/softmax/SoftmaxBackward.h"
#include "registration/Differentiable.h"

// y is the forward result and g its gradient. The backward operator is y * (g - sum(g * y)) for
// softmax, and g - exp(y) * sum(g) for log_softmax.
namespace aten_ops::autograd::for_softmax {
namespace {

using at::Tensor;
using Dim = std::optional<int64_t>;

Tensor sum_along(const Tensor& tensor, Dim dim) {
  return dim ? tensor.sum(*dim, /*keepdim=*/true) : tensor.sum();
}

template <bool IsLog>
Tensor jacobian_times(const Tensor& vector, const Tensor& y, Dim dim);

template <bool IsLog>
struct BackwardFormulas {
  static constexpr const char* kOp = native::Softmax<IsLog>::kBackwardOp;
  static constexpr const char* kNode =
      IsLog ? "AtenOpsLogSoftmaxBackwardBackward" : "AtenOpsSoftmaxBackwardBackward";
  using Signature = decltype(native::Softmax<IsLog>::backward);

  static auto save(const Tensor& /*result*/, const Tensor& g, const Tensor& y, Dim dim,
                   at::ScalarType /*input_dtype*/) {
    return std::tuple(g, y, dim);
  }

  static Gradients backward(Wanted wanted, const Tensor& grad, const Tensor& saved_g,
                            const Tensor& saved_y, Dim dim) {
    const Tensor v = widen(grad);
    const Tensor g = widen(saved_g);
    const Tensor y = widen(saved_y);
    Gradients gradients(2);
    if (wanted[0]) {
      gradients[0] = jacobian_times<IsLog>(v, y, dim);
    }
    if (wanted[1]) {
      gradients[1] = IsLog ? -v * y.exp() * sum_along(g, dim)
                           : v * (g - sum_along(g * y, dim)) - g * sum_along(v * y, dim);
    }
    return gradients;
  }

  static Tensor jvp(Tangents tangents, const Tensor& /*result*/, const Tensor& narrow_g,
                    const Tensor& narrow_y, Dim dim, at::ScalarType /*input_dtype*/) {
    const Tensor g = widen(narrow_g);
    const Tensor y = widen(narrow_y);
    const Tensor dy = tangents[1].to(y.scalar_type());
    const Tensor from_g =
        call<BackwardFormulas>(tangents[0].to(y.scalar_type()), y, dim, y.scalar_type());
    return IsLog ? from_g - dy * y.exp() * sum_along(g, dim)
                 : from_g + dy * (g - sum_along(g * y, dim)) - y * sum_along(g * dy, dim);
  }
};

// The Jacobian of the forward operator times `vector`.
template <bool IsLog>
Tensor jacobian_times(const Tensor& vector, const Tensor& y, Dim dim) {
  if constexpr (IsLog) {
    return widen(vector) - sum_along(widen(y).exp() * vector, dim);
  } else {
    // It is symmetric.
    return call<BackwardFormulas<false>>(vector, y, dim, y.scalar_type());
  }
}

template <bool IsLog>
struct Formulas {
  static constexpr const char* kOp = native::Softmax<IsLog>::kOp;
  static constexpr const char* kNode =
      IsLog ? "AtenOpsLogSoftmaxBackward" : "AtenOpsSoftmaxBackward";
  using Signature = decltype(native::Softmax<IsLog>::forward);

  static auto save(const Tensor& y, const Tensor& self, Dim dim,
                   std::optional<at::ScalarType> /*dtype*/) {
    // The engine makes any conversion that the kernel does not.
    const bool is_fused = native::is_same_or_opmath(self.scalar_type(), y.scalar_type());
    return std::tuple(y, dim, is_fused ? self.scalar_type() : y.scalar_type());
  }

  static Gradients backward(Wanted /*wanted*/, const Tensor& g, const Tensor& y, Dim dim,
                            at::ScalarType input_dtype) {
    return {call<BackwardFormulas<IsLog>>(g, y, dim, input_dtype)};
  }

  static Tensor jvp(Tangents tangents, const Tensor& y, const Tensor& /*self*/, Dim dim,
                    std::optional<at::ScalarType> /*dtype*/) {
    Tensor tangent = tangents[0].to(y.scalar_type());
    if constexpr (IsLog) {
      // A common shift changes nothing, and this one keeps a peak's tangent from cancelling.
      tangent = widen(tangent);
      tangent = tangent - sum_along(tangent.where(y > -native::kPeakMargin, 0), dim);
    }
    return jacobian_times<IsLog>(tangent, y, dim);
  }
};

}  // namespace

TORCH_LIBRARY_IMPL(aten_ops, Autograd, m) {
  bind<Formulas<false>>(m);
  bind<Formulas<true>>(m);
  bind<BackwardFormulas<false>>(m);
  bind<BackwardFormulas<true>>(m);
}

}  // namespace aten_ops::autograd::for_softmax
