#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/ops/randint.h>
#include <ATen/ops/randint_like.h>

#include "registration/Define.h"

namespace aten_ops {

// For a composite that calls seeds_beside. vmap applies its rule for randomness even if no argument
// is batched.
template <typename Signature>
void define_random(torch::Library& m, const std::string& schema, Signature* run) {
  define_composite(m, schema, run);
  m.impl(schema.substr(0, schema.find('(')).c_str(),
         torch::dispatch(c10::DispatchKey::FuncTorchVmapMode, run));
}

// Seeds from torch's generator, which make a random operator a pure one. The compiler, vmap and
// DTensor then see only a random operator that they know.
inline at::Tensor seeds_beside(const at::Tensor& scores, c10::SymIntArrayRef shape,
                               std::optional<at::Generator> generator) {
  const auto options = scores.options().dtype(at::kLong);
  if (generator) {
    return at::randint_symint(INT64_MAX, shape, std::move(generator), options);
  }
  // Beside a DTensor the seeds must be one too, and under vmap they must not depend on the scores.
  return scores.key_set().has(c10::DispatchKey::Python)
             ? at::randint_like(scores.new_empty_symint(shape, options), INT64_MAX)
             : at::randint_symint(INT64_MAX, shape, options);
}

}  // namespace aten_ops
