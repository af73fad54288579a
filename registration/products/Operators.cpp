#include "native/products/LogMatmul.h"
#include "native/products/LogMatmulMarginal.h"
#include "native/products/MaxMatmul.h"
#include "registration/Define.h"

namespace aten_ops {

TORCH_LIBRARY_FRAGMENT(aten_ops, m) {
  define(m, "log_matmul(Tensor a, Tensor b) -> Tensor", native::log_matmul, native::log_matmul_meta,
         {.cast = raise_16_bit_to_float32});
  define(m, "max_matmul(Tensor a, Tensor b) -> (Tensor values, Tensor indices)", native::max_matmul,
         native::max_matmul_meta, {.cast = raise_16_bit_to_float32});

  define(m, "_log_matmul_direct(Tensor a, Tensor b) -> Tensor", native::log_matmul_direct,
         native::log_matmul_meta);
  define(m, "_log_matmul_forward(Tensor a, Tensor b) -> (Tensor out, Tensor record)",
         native::log_matmul_forward, native::log_matmul_forward_meta);
  define(m,
         "_log_matmul_backward(Tensor grad, Tensor a, Tensor b, Tensor out, Tensor record, bool[2] "
         "wanted) -> (Tensor, Tensor)",
         native::log_matmul_backward, native::log_matmul_backward_meta);
  define(m,
         "_log_matmul_tangent(Tensor a, Tensor b, Tensor out, Tensor record, Tensor tangent_a, "
         "Tensor tangent_b) -> Tensor",
         native::log_matmul_tangent, native::log_matmul_tangent_meta);
  define(m,
         "_log_matmul_marginal(Tensor a, Tensor b, Tensor? on_out, Tensor? on_a, Tensor? on_b, int "
         "kept) -> Tensor",
         native::log_matmul_marginal, native::log_matmul_marginal_meta);
  define(m,
         "_max_matmul_backward(Tensor grad, Tensor indices, SymInt[] a_sizes, SymInt[] b_sizes, "
         "bool[2] wanted) -> (Tensor, Tensor)",
         native::max_matmul_backward, native::max_matmul_backward_meta);
}

}  // namespace aten_ops
