#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>

#include <span>

namespace aten_ops {
namespace {

// Converts an operator's arguments in place.
using Rule = void (*)(std::span<c10::IValue> arguments);

void raise_16_bit_to_float32(std::span<c10::IValue> arguments) {
  for (c10::IValue& argument : arguments) {
    if (argument.isTensor() && c10::isReducedFloatingType(argument.toTensor().scalar_type())) {
      argument = argument.toTensor().to(at::kFloat);
    }
  }
}

// The same through a trailing `dtype` argument, so that the kernel widens as it reads.
void default_dtype_to_float32(std::span<c10::IValue> arguments) {
  if (arguments.back().isNone() &&
      c10::isReducedFloatingType(arguments[0].toTensor().scalar_type())) {
    arguments.back() = at::kFloat;
  }
}

// Real coefficients of a complex input stay real.
void promote_to_wider(std::span<c10::IValue> arguments) {
  const at::Tensor input = arguments[0].toTensor();
  const at::Tensor coefficients = arguments[1].toTensor();
  const bool are_complex = input.is_complex() && coefficients.is_complex();
  if (are_complex ||
      (coefficients.is_floating_point() && (input.is_floating_point() || input.is_complex()))) {
    const at::ScalarType wider = c10::promoteTypes(input.scalar_type(), coefficients.scalar_type());
    arguments[0] = input.to(wider);
    arguments[1] = coefficients.to(are_complex ? wider : c10::toRealValueType(wider));
  }
}

template <Rule Convert>
void convert_and_call(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const c10::impl::ExcludeDispatchKeyGuard no_autocast(c10::autocast_dispatch_keyset);
  Convert(std::span(*stack).last(op.schema().arguments().size()));
  op.callBoxed(stack);
}

template <Rule Convert>
void bind(torch::Library& m, const char* name) {
  for (const auto key : {c10::DispatchKey::AutocastCPU, c10::DispatchKey::AutocastCUDA}) {
    m.impl(name, torch::dispatch(
                     key, torch::CppFunction::makeFromBoxedFunction<convert_and_call<Convert>>()));
  }
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(aten_ops, m) {
  bind<default_dtype_to_float32>(m, "softmax");
  bind<default_dtype_to_float32>(m, "log_softmax");
  bind<raise_16_bit_to_float32>(m, "logsumexp");
  bind<raise_16_bit_to_float32>(m, "multi_margin_loss");
  bind<raise_16_bit_to_float32>(m, "log_matmul");
  bind<raise_16_bit_to_float32>(m, "max_matmul");
  bind<raise_16_bit_to_float32>(m, "matrix_exp");
  bind<raise_16_bit_to_float32>(m, "chain_log_partition");
  bind<raise_16_bit_to_float32>(m, "chain_marginals");
  bind<raise_16_bit_to_float32>(m, "chain_viterbi");
  bind<raise_16_bit_to_float32>(m, "_chain_score");
  bind<promote_to_wider>(m, "linear_combination");
}

}  // namespace aten_ops
