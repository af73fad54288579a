#include <ATen/TensorOperators.h>
#include <ATen/ops/view_as_real.h>

#include "native/combination/LinearCombination.h"
#include "registration/Differentiable.h"

// Both operators are bilinear, and the gradients of each are again these two. So every order runs
// on their kernels.
namespace aten_ops::autograd::for_linear_combination {
namespace {

using at::Tensor;

// Widened, so that a 16-bit sum of two products rounds once.
template <typename Formulas>
Tensor product_rule(Tangents tangents, const Tensor& first, const Tensor& second) {
  return call<Formulas>(widen(tangents[0]), widen(second)) +
         call<Formulas>(widen(first), widen(tangents[1]));
}

struct Formulas {
  static constexpr const char* kOp = "aten_ops::linear_combination";
  static constexpr const char* kNode = "AtenOpsLinearCombinationBackward";
  using Signature = decltype(native::linear_combination);

  static auto save(const Tensor& /*result*/, const Tensor& input, const Tensor& coefficients) {
    return std::tuple(input, coefficients);
  }

  static Gradients backward(Wanted wanted, const Tensor& g, const Tensor& input,
                            const Tensor& coefficients);

  static Tensor jvp(Tangents tangents, const Tensor& /*result*/, const Tensor& input,
                    const Tensor& coefficients) {
    return product_rule<Formulas>(tangents, input, coefficients);
  }
};

struct InnerProductsFormulas {
  static constexpr const char* kOp = "aten_ops::_inner_products";
  static constexpr const char* kNode = "AtenOpsInnerProductsBackward";
  using Signature = decltype(native::inner_products);

  static auto save(const Tensor& /*result*/, const Tensor& a, const Tensor& b) {
    return std::tuple(a, b);
  }

  static Gradients backward(Wanted wanted, const Tensor& g, const Tensor& a, const Tensor& b) {
    return {wanted[0] ? call<Formulas>(b, g) : Tensor(),
            wanted[1] ? call<Formulas>(a, g.mH()) : Tensor()};
  }

  static Tensor jvp(Tangents tangents, const Tensor& /*result*/, const Tensor& a, const Tensor& b) {
    return product_rule<InnerProductsFormulas>(tangents, a, b);
  }
};

Gradients Formulas::backward(Wanted wanted, const Tensor& g, const Tensor& input,
                             const Tensor& coefficients) {
  // Real coefficients act on the real and the imaginary parts alike.
  const auto seen_by_coefficients = [&](const Tensor& tensor) {
    return tensor.is_complex() && !coefficients.is_complex()
               ? at::view_as_real(tensor.resolve_conj())
               : tensor;
  };
  return {wanted[0] ? call<Formulas>(g, coefficients.mH()) : Tensor(),
          wanted[1]
              ? call<InnerProductsFormulas>(seen_by_coefficients(g), seen_by_coefficients(input))
              : Tensor()};
}

}  // namespace

TORCH_LIBRARY_IMPL(aten_ops, Autograd, m) {
  bind<Formulas>(m);
  bind<InnerProductsFormulas>(m);
}

}  // namespace aten_ops::autograd::for_linear_combination
