#include <ATen/TensorOperators.h>

#include "native/core/Limits.h"
#include "native/products/MaxMatmul.h"
#include "registration/Differentiable.h"

// With the indices fixed, the operator is linear: it gathers, and its backward scatters.
namespace aten_ops::autograd::for_max_matmul {
namespace {

using at::Tensor;
using native::TensorPair;
using Sizes = std::vector<c10::SymInt>;

// The entries of a (dim -1) or b (dim -2) that the indices name.
Tensor gather(const Tensor& operand, int64_t dim, const Tensor& indices) {
  Sizes shape = indices.sym_sizes().vec();
  shape.end()[dim] = operand.sym_size(dim);
  return operand.expand_symint(shape).gather(dim, indices);
}

// The sizes of a (dim -1) or b (dim -2), as the backward operator takes them.
Sizes relative_sizes(const Sizes& sizes, int64_t dim) {
  Sizes relative(std::max<size_t>(sizes.size(), 2), native::kAsInGrad);
  relative.end()[dim] = sizes.size() == 1 ? sizes[0] : sizes.end()[dim];
  for (size_t i = 0; i + 2 < sizes.size(); ++i) {
    if (TORCH_GUARD_OR_FALSE(sizes[i].sym_eq(1))) {
      relative[i] = 1;
    }
  }
  return relative;
}

Tensor zero_where_impossible(const Tensor& tensor, const Tensor& values) {
  return tensor.masked_fill(values == -native::kInfinity<double>, 0);
}

struct BackwardFormulas {
  static constexpr const char* kOp = "aten_ops::_max_matmul_backward";
  static constexpr const char* kNode = "AtenOpsMaxMatmulBackwardBackward";
  static constexpr size_t kDifferentiableResults = 2;
  using Signature = decltype(native::max_matmul_backward);

  static auto save(const TensorPair& /*result*/, const Tensor& /*g*/, const Tensor& indices,
                   c10::SymIntArrayRef /*a_sizes*/, c10::SymIntArrayRef /*b_sizes*/,
                   std::array<bool, 2> /*wanted*/) {
    return std::tuple(indices);
  }

  static Gradients backward(Wanted /*wanted*/, const Gradients& grads, const Tensor& indices) {
    Tensor sum = grads[0].defined() ? gather(grads[0], -1, indices) : Tensor();
    if (grads[1].defined()) {
      const Tensor from_b = gather(grads[1], -2, indices);
      sum = plus(sum, from_b);
    }
    return {sum, Tensor()};
  }

  static TensorPair jvp(Tangents tangents, const TensorPair& /*result*/, const Tensor& /*g*/,
                        const Tensor& indices, c10::SymIntArrayRef a_sizes,
                        c10::SymIntArrayRef b_sizes, std::array<bool, 2> wanted) {
    return call<BackwardFormulas>(tangents[0], indices, a_sizes, b_sizes, wanted);
  }
};

struct Formulas {
  static constexpr const char* kOp = "aten_ops::max_matmul";
  static constexpr const char* kNode = "AtenOpsMaxMatmulBackward";
  using Signature = decltype(native::max_matmul);

  static auto save(const TensorPair& result, const Tensor& a, const Tensor& b) {
    return std::tuple_cat(
        result, std::tuple(a.sym_sizes().vec(), b.sym_sizes().vec(), native::Vectors(a, b)));
  }

  static Gradients backward(Wanted wanted, const Tensor& g, const Tensor& values,
                            const Tensor& indices, const Sizes& a_sizes, const Sizes& b_sizes,
                            const native::Vectors& vectors) {
    const auto [grad_a, grad_b] = call<BackwardFormulas>(
        vectors.out(zero_where_impossible(widen(g), values)), vectors.out(indices),
        relative_sizes(a_sizes, -1), relative_sizes(b_sizes, -2),
        std::array<bool, 2>{wanted[0], wanted[1]});
    return {wanted[0] ? grad_a.view_symint(a_sizes) : Tensor(),
            wanted[1] ? grad_b.view_symint(b_sizes) : Tensor()};
  }

  static Tensor jvp(Tangents tangents, const TensorPair& result, const Tensor& a, const Tensor& b) {
    const native::Vectors vectors(a, b);
    const auto& [values, indices] = result;
    const Tensor sum = gather(vectors.a(tangents[0]), -1, vectors.out(indices)) +
                       gather(vectors.b(tangents[1]), -2, vectors.out(indices));
    return zero_where_impossible(vectors.result(sum), values);
  }
};

}  // namespace

TORCH_LIBRARY_IMPL(aten_ops, Autograd, m) {
  bind<Formulas>(m);
  bind<BackwardFormulas>(m);
}

}  // namespace aten_ops::autograd::for_max_matmul
