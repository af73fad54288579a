#pragma once

#include <torch/library.h>

#include <span>

// A family defines its operators with these, in a TORCH_LIBRARY_FRAGMENT of its own. A schema whose
// name starts with an underscore is private, and may change in any release.
namespace aten_ops {

// What autocast does to an operator's arguments, in place.
using CastRule = void (*)(std::span<c10::IValue> arguments);

void raise_16_bit_to_float32(std::span<c10::IValue> arguments);

namespace detail {

// Each key takes a kernel for itself, so a kernel for two keys is made twice.
using MakeKernel = c10::function_ref<torch::CppFunction()>;

void define(torch::Library& m, const std::string& schema, MakeKernel run, MakeKernel meta,
            CastRule cast);

}  // namespace detail

// `run` serves both devices, since it ends in a stub. It starts by calling `meta`, which checks the
// arguments and allocates the results.
template <typename Signature>
void define(torch::Library& m, const std::string& schema, Signature* run, Signature* meta,
            CastRule cast = nullptr) {
  detail::define(
      m, schema, [&] { return torch::CppFunction(run); }, [&] { return torch::CppFunction(meta); },
      cast);
}

}  // namespace aten_ops
