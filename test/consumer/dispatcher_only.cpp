// Names no symbol of aten_ops, so only its CMake target keeps the library linked.

#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/ones.h>

int main() try {
  torch::jit::Stack stack{at::ones({3, 1}), at::ones({1, 3})};
  c10::Dispatcher::singleton()
      .findSchemaOrThrow("aten_ops::linear_combination", "")
      .callBoxed(stack);
  return stack.at(0).toTensor().item<float>() == 3.0F ? 0 : 1;
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
