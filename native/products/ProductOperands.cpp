#include "native/products/ProductOperands.h"

#include <ATen/OpMathType.h>
#include <ATen/TensorUtils.h>
#include <ATen/ops/empty.h>

#include <algorithm>
#include <vector>

#include "native/core/Checks.h"

namespace aten_ops::native {
namespace {

using Operands = PerOperand<at::Tensor, kProductOperands>;

// A batch dimension along which only a varies is more rows of a, and one along which only b varies
// is more columns of b. After that folding no operand is shared, so a kernel prepares each once and
// never sums a gradient across the batch.
class Folding {
 public:
  Folding(c10::IntArrayRef a, c10::IntArrayRef b) {
    const auto rank = std::max(std::ssize(a), std::ssize(b));
    const auto size = [&](c10::IntArrayRef sizes, int64_t dim) {
      return rank - dim <= std::ssize(sizes) ? sizes.end()[dim - rank] : 1;
    };
    std::vector<int64_t> rows;
    std::vector<int64_t> columns;
    for (int64_t dim = 0; dim < rank - 2; ++dim) {
      const bool is_paired = size(a, dim) == size(b, dim);
      (is_paired ? order_ : size(b, dim) == 1 ? rows : columns).push_back(dim);
    }
    rows_start_ = std::ssize(order_);
    order_.insert(order_.end(), rows.begin(), rows.end());
    order_.push_back(rank - 2);
    columns_start_ = std::ssize(order_);
    order_.insert(order_.end(), columns.begin(), columns.end());
    order_.push_back(rank - 1);
  }

  // A view with the dimensions in their folded order.
  at::Tensor arranged(at::Tensor tensor) const {
    while (tensor.dim() < std::ssize(order_)) {
      tensor = tensor.unsqueeze(0);
    }
    return std::ranges::is_sorted(order_) ? tensor : tensor.permute(order_);
  }

  std::vector<int64_t> folded_shape(const at::Tensor& arranged) const {
    const c10::IntArrayRef sizes = arranged.sizes();
    std::vector<int64_t> shape(sizes.begin(), sizes.begin() + rows_start_);
    shape.push_back(c10::multiply_integers(sizes.slice(rows_start_, columns_start_ - rows_start_)));
    shape.push_back(c10::multiply_integers(sizes.slice(columns_start_)));
    return shape;
  }

  bool is_view(const at::Tensor& tensor) const {
    const at::Tensor source = arranged(tensor);
    return at::detail::computeStride(source.sizes(), source.strides(), folded_shape(source))
        .has_value();
  }

 private:
  std::vector<int64_t> order_;
  int64_t rows_start_;
  int64_t columns_start_;
};

bool shares_nothing(c10::IntArrayRef a, c10::IntArrayRef b) {
  return a.slice(0, a.size() - 2) == b.slice(0, b.size() - 2);
}

// An operand that has no folded view is copied: on the way in, or out if it is `written`.
void run_folded(Operands operands, const Folding& folding, int64_t k,
                std::initializer_list<ProductOperand> written, ProductKernel kernel) {
  Operands targets;
  for (int i = 0; i < kProductOperands; ++i) {
    if (!operands[i].defined()) {
      continue;
    }
    const at::Tensor arranged = folding.arranged(operands[i]);
    if (std::ranges::count(written, i) != 0 && !folding.is_view(operands[i])) {
      targets[i] = arranged;
      operands[i] = at::empty(folding.folded_shape(arranged), arranged.options());
    } else {
      operands[i] = arranged.reshape(folding.folded_shape(arranged));
    }
  }
  for_each_products(operands, k, kernel);
  for (const ProductOperand i : written) {
    if (targets[i].defined()) {
      targets[i].copy_(operands[i].view(targets[i].sizes()));
    }
  }
}

// A view of `matrices` with the batch dimensions of `out`.
at::Tensor expand_batch(const at::Tensor& matrices, const at::Tensor& out) {
  std::vector<int64_t> shape = out.sizes().vec();
  shape.end()[-2] = matrices.size(-2);
  shape.end()[-1] = matrices.size(-1);
  return matrices.expand(shape);
}

// Undoes an expand() of each batch dimension that `other` spans as well.
at::Tensor unexpanded(at::Tensor matrices, const at::Tensor& other) {
  for (int64_t dim = -std::min(matrices.dim(), other.dim()); dim < -2; ++dim) {
    if (matrices.stride(dim) == 0 && other.size(dim) > 1) {
      matrices = matrices.narrow(dim, 0, 1);
    }
  }
  return matrices;
}

void run_matrices(Operands operands, bool keeps_sums, ProductKernel kernel) {
  at::Tensor& a = operands[kA];
  at::Tensor& b = operands[kB];
  const at::Tensor& out = operands[kOut];
  const int64_t k = a.size(-1);
  if (shares_nothing(a.sizes(), b.sizes())) {
    for_each_products(operands, k, kernel);
    return;
  }
  // Small matrices need no workspace, and reading a shared one from the cache beats any copy. Only
  // vectors gain by folding. Sums, though, must be certified for the shapes that backward has.
  constexpr int64_t kSmall = 64;
  constexpr int64_t kVector = 4;
  const Folding folding(a.sizes(), b.sizes());
  const auto [shorter, longer] = std::minmax({out.size(-2), out.size(-1)});
  if (keeps_sums || std::max(longer, k) > kSmall ||
      (shorter < kVector && folding.is_view(a) && folding.is_view(b) && folding.is_view(out))) {
    run_folded(operands, folding, k, {kOut, kRecord}, kernel);
    return;
  }
  a = expand_batch(a, out);
  b = expand_batch(b, out);
  for_each_products(operands, k, kernel);
}

}  // namespace

c10::SymDimVector check_product_sizes(const char* op, c10::SymIntArrayRef a, c10::SymIntArrayRef b,
                                      size_t min_rank) {
  TORCH_CHECK(a.size() >= min_rank && b.size() >= min_rank, op,
              ": expected a and b to have at least ", min_rank,
              min_rank == 1 ? " dimension" : " dimensions", ", but got shapes ", a, " and ", b);
  TORCH_SYM_CHECK(a.back().sym_eq(b[b.size() == 1 ? 0 : b.size() - 2]), op, ": expected b to have ",
                  a.back(), " rows, one for each column of a, but got shapes ", a, " and ", b);
  const auto size = [](c10::SymIntArrayRef sizes, int64_t dim) {
    return -dim <= std::ssize(sizes) ? sizes.end()[dim] : c10::SymInt(1);
  };
  c10::SymDimVector shape;
  for (int64_t dim = -std::max(std::ssize(a), std::ssize(b)); dim < -2; ++dim) {
    const c10::SymInt in_a = size(a, dim);
    const c10::SymInt in_b = size(b, dim);
    if (TORCH_GUARD_OR_FALSE(in_a.sym_eq(1))) {
      shape.push_back(in_b);
      continue;
    }
    if (!TORCH_GUARD_OR_FALSE(in_b.sym_eq(1))) {
      TORCH_SYM_CHECK(in_a.sym_eq(in_b), op,
                      ": expected the batch dimensions of a and b to broadcast, but got shapes ", a,
                      " and ", b);
    }
    shape.push_back(in_a);
  }
  if (a.size() > 1) {
    shape.push_back(a.end()[-2]);
  }
  if (b.size() > 1) {
    shape.push_back(b.back());
  }
  return shape;
}

c10::SymDimVector check_product(const char* op, const at::Tensor& a, const at::Tensor& b,
                                size_t min_rank) {
  check_floating(op, "a", a.scalar_type());
  check_same_dtype_and_device(op, {"b", &b}, {"a", &a});
  check_countable(op, {"a", &a});
  check_countable(op, {"b", &b});
  return check_product_sizes(op, a.sym_sizes(), b.sym_sizes(), min_rank);
}

at::Tensor Vectors::out(const at::Tensor& result) const {
  const at::Tensor columns = b_ ? result.unsqueeze(-1) : result;
  return a_ ? columns.unsqueeze(-2) : columns;
}

at::Tensor Vectors::result(const at::Tensor& out) const {
  const at::Tensor columns = a_ ? out.squeeze(-2) : out;
  return b_ ? columns.squeeze(-1) : columns;
}

void run_forward(const at::Tensor& a, const at::Tensor& b, const at::Tensor& out,
                 const at::Tensor& record, ProductKernel kernel) {
  const Vectors vectors(a, b);
  const bool keeps_sums = record.defined() && record.is_floating_point();
  Operands operands{vectors.out(out), vectors.a(a), vectors.b(b),
                    record.defined() ? vectors.out(record) : record};
  if (!keeps_sums) {
    operands[kA] = unexpanded(operands[kA], operands[kB]);
    operands[kB] = unexpanded(operands[kB], operands[kA]);
  }
  // The CPU kernels spend their time on arithmetic, so they exist only in its types.
  const at::ScalarType wide = at::toOpMathType(out.scalar_type());
  if (!out.is_cpu() || wide == out.scalar_type()) {
    run_matrices(operands, keeps_sums, kernel);
    return;
  }
  const at::Tensor narrow = operands[kOut];
  operands[kOut] = at::empty(narrow.sizes(), narrow.options().dtype(wide));
  operands[kA] = operands[kA].to(wide);
  operands[kB] = operands[kB].to(wide);
  run_matrices(operands, keeps_sums, kernel);
  narrow.copy_(operands[kOut]);
}

void run_backward(Operands operands, c10::IntArrayRef a_sizes, c10::IntArrayRef b_sizes,
                  ProductKernel kernel) {
  if (operands[kOut].numel() == 0 || a_sizes.back() == 0) {
    for (const ProductOperand gradient : {kGradA, kGradB}) {
      if (operands[gradient].defined()) {
        operands[gradient].zero_();
      }
    }
  } else if (shares_nothing(a_sizes, b_sizes)) {
    for_each_products(operands, a_sizes.back(), kernel);
  } else {
    run_folded(std::move(operands), {a_sizes, b_sizes}, a_sizes.back(), {kGradA, kGradB}, kernel);
  }
}

void run_tangent(const Operands& operands, ProductKernel kernel) {
  run_folded(operands, {operands[kA].sizes(), operands[kB].sizes()}, operands[kA].size(-1), {kGrad},
             kernel);
}

TensorPair empty_gradients(c10::SymIntArrayRef a_sizes, c10::SymIntArrayRef b_sizes,
                           std::array<bool, 2> wanted, const at::TensorOptions& options) {
  return {wanted[0] ? at::empty_symint(a_sizes, options) : at::Tensor(),
          wanted[1] ? at::empty_symint(b_sizes, options) : at::Tensor()};
}

}  // namespace aten_ops::native
