#include "native/core/Targets.h"

#include <ATen/core/Tensor.h>

namespace aten_ops::native {
namespace {

template <typename index_t>
std::optional<BadTarget> find_among(const at::Tensor& targets, int64_t classes, int64_t ignored) {
  const auto* values = targets.const_data_ptr<index_t>();
  const int64_t samples = targets.numel();
  const int64_t stride = targets.stride(0);
  // A first look without branches, which would take a fifth of the time of a loss over few classes.
  uint64_t signs = 0;
#pragma omp simd reduction(| : signs)
  for (int64_t sample = 0; sample < samples; ++sample) {
    const auto value = static_cast<uint64_t>(values[sample * stride]);
    const uint64_t difference = value ^ static_cast<uint64_t>(ignored);
    signs |= (value | (classes - 1 - value)) & (difference | -difference);
  }
  for (int64_t sample = 0; static_cast<int64_t>(signs) < 0 && sample < samples; ++sample) {
    const int64_t value = values[sample * stride];
    if ((value < 0 || value >= classes) && value != ignored) {
      return BadTarget{value, sample};
    }
  }
  return std::nullopt;
}

}  // namespace

void check_index_dtype(const char* op, const char* name, const at::Tensor& indices) {
  TORCH_CHECK(indices.scalar_type() == at::kLong || indices.scalar_type() == at::kInt, op,
              ": expected ", name, " to be Long or Int, but got ", indices.scalar_type());
}

std::optional<BadTarget> find_bad_target(const at::Tensor& targets, int64_t classes,
                                         std::optional<int64_t> ignored) {
  if (!targets.is_cpu()) {
    return std::nullopt;
  }
  const auto find = targets.scalar_type() == at::kLong ? find_among<int64_t> : find_among<int32_t>;
  return find(targets.dim() == 1 ? targets : targets.flatten(), classes, ignored.value_or(0));
}

}  // namespace aten_ops::native
