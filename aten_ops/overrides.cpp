#include "aten_ops/overrides.h"

#include "dispatch/Operator.h"

namespace aten_ops {

void enable_overrides() {
  static const auto op = find_operator<void()>("aten_ops::_enable_overrides");
  op.call();
}

void disable_overrides() {
  static const auto op = find_operator<void()>("aten_ops::_disable_overrides");
  op.call();
}

bool overrides_enabled() {
  static const auto op = find_operator<bool()>("aten_ops::_overrides_enabled");
  return op.call();
}

std::map<std::string, int64_t> override_counts() {
  static const auto op =
      find_operator<c10::Dict<std::string, int64_t>()>("aten_ops::_override_counts");
  std::map<std::string, int64_t> counts;
  for (const auto& entry : op.call()) {
    counts.emplace(entry.key(), entry.value());
  }
  return counts;
}

}  // namespace aten_ops
