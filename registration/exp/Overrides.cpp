#include "registration/Overrides.h"

#include "native/exp/MatrixExp.h"

namespace aten_ops::overrides {
namespace {

// For 1 x 1 matrices stock is a plain exp, whose result has the strides of its input.
Outcome linalg_matrix_exp(const at::Tensor& self) {
  if (!is_plain(self) || !native::is_inexact(self.scalar_type()) || self.dim() < 2 ||
      self.numel() == 0 || self.size(-1) != self.size(-2) || self.size(-1) == 1) {
    return std::nullopt;
  }
  return native::matrix_exp(self);
}

const Table table{entry<linalg_matrix_exp>("linalg_matrix_exp")};

}  // namespace
}  // namespace aten_ops::overrides
