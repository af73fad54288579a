#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "aten_ops/export.h"

namespace aten_ops {

/// Makes stock operators, such as torch::softmax and those built on it, run our kernels in every
/// thread. Calls nest: the overrides stay on until each has been matched by disable_overrides().
/// ATEN_OPS_OVERRIDE=1 in the environment counts as one call, made when the library is loaded.
ATEN_OPS_API void enable_overrides();

/// Undoes one enable_overrides(). With none left to undo, it does nothing.
ATEN_OPS_API void disable_overrides();

ATEN_OPS_API bool overrides_enabled();

/// For each overridden operator, such as "_softmax", how many of its calls have run our kernel.
ATEN_OPS_API std::map<std::string, int64_t> override_counts();

/// The overrides are on, in every thread, while this lives.
class OverrideGuard {
 public:
  OverrideGuard() { enable_overrides(); }
  OverrideGuard(const OverrideGuard&) = delete;
  OverrideGuard& operator=(const OverrideGuard&) = delete;
  ~OverrideGuard() { disable_overrides(); }
};

}  // namespace aten_ops
