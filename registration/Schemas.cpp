#include <torch/library.h>

TORCH_LIBRARY(aten_ops, m) {
  m.def("softmax(Tensor self, int? dim, ScalarType? dtype=None) -> Tensor");
  m.def(
      "multi_margin_loss(Tensor self, Tensor target, int p=1, float margin=1.0, "
      "Tensor? weight=None, str reduction=\"mean\") -> Tensor");
  m.def("linear_combination(Tensor input, Tensor coefficients) -> Tensor");
  m.def("log_matmul(Tensor a, Tensor b) -> Tensor");
}
