#pragma once

#include <torch/library.h>

#include <span>

// A family defines its operators with these, in a TORCH_LIBRARY_FRAGMENT of its own. A schema whose
// name starts with an underscore is private, and may change in any release.
namespace aten_ops {

// What autocast does to an operator's arguments, in place.
using CastRule = void (*)(std::span<c10::IValue> arguments);

void raise_16_bit_to_float32(std::span<c10::IValue> arguments);

struct Traits {
  CastRule cast = nullptr;
  bool may_wait_for_gpu = false;  // so that the compiler keeps it out of its CUDA graphs
};

struct Definition {
  std::string name;
  CastRule cast;
};

// Has autocast apply `cast`, if there is one, to the arguments of `name` from number `first` on.
void bind_autocast(torch::Library& m, const std::string& name, CastRule cast, size_t first = 0);

namespace detail {

// Each key takes a kernel for itself, so a kernel for two keys is made twice.
using MakeKernel = c10::function_ref<torch::CppFunction()>;

Definition define(torch::Library& m, const std::string& schema, MakeKernel run, MakeKernel meta,
                  Traits traits);

void define_composite(torch::Library& m, const std::string& schema, MakeKernel run);

}  // namespace detail

// `run` serves both devices, since it ends in a stub. It starts by calling `meta`, which checks the
// arguments and allocates the results.
template <typename Signature>
Definition define(torch::Library& m, const std::string& schema, Signature* run, Signature* meta,
                  Traits traits = {}) {
  return detail::define(
      m, schema, [&] { return torch::CppFunction(run); }, [&] { return torch::CppFunction(meta); },
      traits);
}

// For an operator that only calls others, and so gets its derivatives and its rules from them.
template <typename Signature>
void define_composite(torch::Library& m, const std::string& schema, Signature* run) {
  detail::define_composite(m, schema, [&] { return torch::CppFunction(run); });
}

}  // namespace aten_ops
