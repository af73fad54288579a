#include "native/products/LogMatmulMarginal.h"

#include <ATen/ExpandUtils.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/zeros_like.h>

#include "dispatch/SoftmaxStubs.h"
#include "native/core/Checks.h"
#include "native/core/Rows.h"
#include "native/products/ProductOperands.h"

namespace aten_ops::native {
namespace {

// Views that broadcast to (..., i, j, k). The factors may be undefined.
struct Terms {
  at::Tensor a, b, on_out, on_a, on_b, sums;

  Terms narrowed(int64_t dim, int64_t start, int64_t length) const {
    const auto narrow = [&](const at::Tensor& tensor) {
      const bool spans = tensor.defined() && tensor.dim() >= -dim && tensor.size(dim) > 1;
      return spans ? tensor.narrow(dim, start, length) : tensor;
    };
    return {narrow(a), narrow(b), narrow(on_out), narrow(on_a), narrow(on_b), narrow(sums)};
  }
};

at::Tensor spread(const std::optional<at::Tensor>& tensor, int64_t operand) {
  if (!tensor || !tensor->defined()) {
    return {};
  }
  return operand == kB ? tensor->mT().unsqueeze(-3) : tensor->unsqueeze(operand == kA ? -2 : -1);
}

// Halves the terms until they fit a chunk, or are those of one output.
void accumulate(const Terms& terms) {
  // On the CPU a chunk stays in the cache. On a GPU it takes longer to run than to launch.
  const int64_t chunk = terms.a.is_cpu() ? 1 << 19 : 1 << 24;
  const std::vector<int64_t> shape = at::infer_size(terms.a.sizes(), terms.b.sizes());
  const auto longest = std::max_element(shape.begin(), shape.end() - 1);
  if (c10::multiply_integers(shape) > chunk && *longest > 1) {
    const int64_t dim = longest - shape.end();
    const int64_t half = *longest / 2;
    accumulate(terms.narrowed(dim, 0, half));
    accumulate(terms.narrowed(dim, half, *longest - half));
    return;
  }
  const at::Tensor scores = terms.a.contiguous().add(terms.b.contiguous());
  const at::Tensor products = at::empty(scores.sizes(), scores.options());
  const at::Tensor on_out = terms.on_out.defined() ? terms.on_out : scores.new_ones({});
  // The gradient of logsumexp is on_out times the weights.
  for_each_rows({per_element(products), per_element(scores), per_row(on_out)}, scores.dim() - 1,
                [](const Rows& rows) {
                  at::native::aten_ops_logsumexp_backward_stub(rows.device.type(), rows);
                });
  for (const at::Tensor& factor : {terms.on_a, terms.on_b}) {
    if (factor.defined()) {
      products.mul_(factor.contiguous());
    }
  }
  terms.sums.add_(products.sum_to_size(terms.sums.sizes()));
}

}  // namespace

at::Tensor log_matmul_marginal_meta(const at::Tensor& a, const at::Tensor& b,
                                    const std::optional<at::Tensor>& on_out,
                                    const std::optional<at::Tensor>& on_a,
                                    const std::optional<at::Tensor>& on_b, int64_t kept) {
  constexpr const char* kOp = "aten_ops::_log_matmul_marginal";
  check_opmath(kOp, "a", a.scalar_type());
  const c10::SymDimVector out_shape = check_product(kOp, a, b, /*min_rank=*/2);
  const std::array<c10::SymIntArrayRef, 3> shapes{out_shape, a.sym_sizes(), b.sym_sizes()};
  const auto check_factor = [&](const char* name, const auto& factor, ProductOperand operand) {
    if (factor && factor->defined()) {
      check_same_dtype_and_device(kOp, {name, &*factor}, {"a", &a});
      check_shape(kOp, {name, &*factor}, shapes[operand]);
    }
  };
  check_factor("on_out", on_out, kOut);
  check_factor("on_a", on_a, kA);
  check_factor("on_b", on_b, kB);
  TORCH_CHECK(kOut <= kept && kept <= kB, kOp, ": expected kept to be 0, 1 or 2, but got ", kept);
  return at::empty_symint(shapes[kept], a.options());
}

at::Tensor log_matmul_marginal(const at::Tensor& a, const at::Tensor& b,
                               const std::optional<at::Tensor>& on_out,
                               const std::optional<at::Tensor>& on_a,
                               const std::optional<at::Tensor>& on_b, int64_t kept) {
  at::Tensor result = log_matmul_marginal_meta(a, b, on_out, on_a, on_b, kept);
  if (a.numel() == 0 || b.numel() == 0) {
    return result.zero_();
  }
  // In float64, the number of chunks does not show in the error.
  const at::Tensor sums = at::zeros_like(result, at::kDouble);
  accumulate({spread(a, kA), spread(b, kB), spread(on_out, kOut), spread(on_a, kA),
              spread(on_b, kB), spread(sums, kept)});
  return result.copy_(sums);
}

}  // namespace aten_ops::native
