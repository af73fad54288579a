// A program of libtorch alone, for LD_PRELOAD. It prints whose kernel ran its softmax.

#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/softmax.h>
#include <ATen/ops/zeros.h>

#include <cstdio>

int main() try {
  const auto share = at::softmax(at::zeros({4}), 0)[0].item<float>();
  const auto counts = c10::Dispatcher::singleton().findSchema({"aten_ops::_override_counts", ""});
  if (!counts) {
    std::printf("%g without aten_ops\n", share);
    return 0;
  }
  torch::jit::Stack stack;
  counts->callBoxed(stack);
  const bool is_ours = stack.at(0).toGenericDict().at("_softmax").toInt() == 1;
  std::printf("%g from %s\n", share, is_ours ? "aten_ops" : "stock");
  return 0;
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
