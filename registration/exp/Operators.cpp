#include "native/exp/MatrixExp.h"
#include "registration/Define.h"

namespace aten_ops {

TORCH_LIBRARY_FRAGMENT(aten_ops, m) {
  define(m, "matrix_exp(Tensor self) -> Tensor", native::matrix_exp, native::matrix_exp_meta,
         raise_16_bit_to_float32);

  define(m, "_matrix_exp_frechet(Tensor self, Tensor direction) -> Tensor",
         native::matrix_exp_frechet, native::matrix_exp_frechet_meta);
}

}  // namespace aten_ops
