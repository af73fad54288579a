#include "registration/Define.h"

#include <ATen/core/dispatch/Dispatcher.h>

#include "aten_ops/build_info.h"

namespace aten_ops {
namespace {

using c10::DispatchKey;

void refuse_cuda(const c10::OperatorHandle& op, torch::jit::Stack* /*stack*/) {
  TORCH_CHECK(false, op.schema().name(),
              ": expected CPU tensors, as this build of aten_ops has no CUDA kernels, but got a "
              "CUDA tensor. For an NVIDIA GPU, install a CUDA wheel, or build with nvcc.");
}

class CastAndCall final : public c10::OperatorKernel {
 public:
  CastAndCall(CastRule cast, size_t first) : cast_(cast), first_(first) {}

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet /*keys*/,
                  torch::jit::Stack* stack) const {
    const c10::impl::ExcludeDispatchKeyGuard no_autocast(c10::autocast_dispatch_keyset);
    cast_(std::span(*stack).last(op.schema().arguments().size() - first_));
    op.callBoxed(stack);
  }

 private:
  CastRule cast_;
  size_t first_;
};

}  // namespace

void raise_16_bit_to_float32(std::span<c10::IValue> arguments) {
  for (c10::IValue& argument : arguments) {
    if (argument.isTensor() && c10::isReducedFloatingType(argument.toTensor().scalar_type())) {
      argument = argument.toTensor().to(at::kFloat);
    }
  }
}

void bind_autocast(torch::Library& m, const std::string& name, CastRule cast, size_t first) {
  if (cast == nullptr) {
    return;
  }
  for (const DispatchKey key : {DispatchKey::AutocastCPU, DispatchKey::AutocastCUDA}) {
    auto kernel = std::make_unique<CastAndCall>(cast, first);
    m.impl(name.c_str(),
           torch::dispatch(key, torch::CppFunction::makeFromBoxedFunctor(std::move(kernel))));
  }
}

Definition detail::define(torch::Library& m, const std::string& schema, MakeKernel run,
                          MakeKernel meta, Traits traits) {
  const std::string name = schema.substr(0, schema.find('('));
  const auto bind = [&](DispatchKey key, torch::CppFunction kernel) {
    m.impl(name.c_str(), torch::dispatch(key, std::move(kernel)));
  };
  const std::vector<at::Tag> tags(traits.may_wait_for_gpu ? 1 : 0, at::Tag::cudagraph_unsafe);
  m.def(schema.c_str(), tags);
  bind(DispatchKey::CPU, run());
  bind(DispatchKey::CUDA,
       built_with_cuda() ? run() : torch::CppFunction::makeFromBoxedFunction<refuse_cuda>());
  bind(DispatchKey::Meta, meta());
  bind_autocast(m, name, traits.cast);
  return {name, traits.cast};
}

void detail::define_composite(torch::Library& m, const std::string& schema, MakeKernel run) {
  m.def(schema.c_str());
  // The second key lets vmap see the operators that it calls.
  for (const DispatchKey key :
       {DispatchKey::CompositeImplicitAutograd, DispatchKey::FuncTorchBatchedDecomposition}) {
    m.impl(schema.substr(0, schema.find('(')).c_str(), torch::dispatch(key, run()));
  }
}

}  // namespace aten_ops
