#include <torch/csrc/autograd/autograd_not_implemented_fallback.h>
#include <torch/library.h>

// Differentiating these operators throws. With no kernel here, it would only warn.
TORCH_LIBRARY_IMPL(aten_ops, Autograd, m) {
  for (const char* name : {"multi_margin_loss", "linear_combination", "_log_matmul_direct"}) {
    m.impl(name, torch::autograd::autogradNotImplementedFallback());
  }
}
