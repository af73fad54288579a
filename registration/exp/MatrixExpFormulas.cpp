#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>

#include "native/exp/MatrixExp.h"
#include "registration/Differentiable.h"

// L(A, E) is the derivative of the exponential at A along E. Its adjoint in E is L(A^H, .).
namespace aten_ops::autograd::for_matrix_exp {
namespace {

using at::Tensor;

// The derivative of L(a, e) along v in a.
Tensor second_derivative(const Tensor& a, const Tensor& e, const Tensor& v);

struct FrechetFormulas {
  static constexpr const char* kOp = "aten_ops::_matrix_exp_frechet";
  static constexpr const char* kNode = "AtenOpsMatrixExpFrechetBackward";
  using Signature = decltype(native::matrix_exp_frechet);

  static auto save(const Tensor& /*result*/, const Tensor& a, const Tensor& e) {
    return std::tuple(a, e);
  }

  static Gradients backward(Wanted wanted, const Tensor& g, const Tensor& a, const Tensor& e) {
    return {wanted[0] ? second_derivative(widen(a).mH(), widen(e).mH(), widen(g)) : Tensor(),
            wanted[1] ? call<FrechetFormulas>(a.mH(), g) : Tensor()};
  }

  static Tensor jvp(Tangents tangents, const Tensor& /*result*/, const Tensor& a, const Tensor& e) {
    return second_derivative(widen(a), widen(e), widen(tangents[0])) +
           call<FrechetFormulas>(widen(a), widen(tangents[1]));
  }
};

// [[diagonal, corner], [0, diagonal]]
Tensor blocks(const Tensor& diagonal, const Tensor& corner) {
  return at::cat({at::cat({diagonal, corner}, -1), at::cat({at::zeros_like(corner), diagonal}, -1)},
                 -2);
}

// L(a, e) is the corner of exp(blocks(a, e)). There e has size 1, so as not to decide the scaling.
Tensor second_derivative(const Tensor& a, const Tensor& e, const Tensor& v) {
  const Tensor sum = e.detach().abs().sum({-2, -1}, /*keepdim=*/true);
  const Tensor size = sum.masked_fill(sum == 0, 1);
  const c10::SymInt side = a.sym_size(-1);
  const Tensor whole = call<FrechetFormulas>(blocks(a, e / size), blocks(v, at::zeros_like(v)));
  return whole.slice_symint(-2, 0, side).slice_symint(-1, side) * size;
}

struct Formulas {
  static constexpr const char* kOp = "aten_ops::matrix_exp";
  static constexpr const char* kNode = "AtenOpsMatrixExpBackward";
  using Signature = decltype(native::matrix_exp);

  static auto save(const Tensor& /*result*/, const Tensor& a) { return std::tuple(a); }

  static Gradients backward(Wanted /*wanted*/, const Tensor& g, const Tensor& a) {
    return {call<FrechetFormulas>(a.mH(), g)};
  }

  static Tensor jvp(Tangents tangents, const Tensor& /*result*/, const Tensor& a) {
    return call<FrechetFormulas>(a, tangents[0].to(a.scalar_type()));
  }
};

}  // namespace

TORCH_LIBRARY_IMPL(aten_ops, Autograd, m) {
  bind<Formulas>(m);
  bind<FrechetFormulas>(m);
}

}  // namespace aten_ops::autograd::for_matrix_exp
