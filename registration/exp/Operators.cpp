#include "native/exp/MatrixExp.h"
#include "registration/Define.h"

namespace aten_ops {

TORCH_LIBRARY_FRAGMENT(aten_ops, m) {
  define(m, "matrix_exp(Tensor self) -> Tensor", native::matrix_exp, native::matrix_exp_meta,
         {.cast = raise_16_bit_to_float32, .may_wait_for_gpu = true});

  define(m, "_matrix_exp_frechet(Tensor self, Tensor direction) -> Tensor",
         native::matrix_exp_frechet, native::matrix_exp_frechet_meta, {.may_wait_for_gpu = true});
}

}  // namespace aten_ops
