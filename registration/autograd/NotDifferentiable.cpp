#include <torch/csrc/autograd/autograd_not_implemented_fallback.h>
#include <torch/library.h>

// Differentiating this operator throws. With no kernel here, it would only warn.
TORCH_LIBRARY_IMPL(aten_ops, Autograd, m) {
  m.impl("_log_matmul_direct", torch::autograd::autogradNotImplementedFallback());
}
