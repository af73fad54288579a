#include "registration/Overrides.h"

#include <c10/util/env.h>

#include <mutex>
#include <vector>

#include "aten_ops/build_info.h"

namespace aten_ops::overrides {
namespace {

std::vector<Entry>& all_entries() {
  static std::vector<Entry> entries;
  return entries;
}

// The dispatcher warns of an override, which here is what the user asked for.
struct IgnoreWarnings : c10::WarningHandler {
  void process(const c10::Warning& /*warning*/) override {}
};

void install(c10::ArrayRef<Entry> entries) {
  // It is never destroyed, since other threads may still be calling when the process exits.
  static auto* const library =
      new torch::Library(torch::Library::IMPL, "aten", std::nullopt, __FILE__, __LINE__);
  IgnoreWarnings ignore;
  const c10::WarningUtils::WarningHandlerGuard in_this_thread(&ignore);
  for (const Entry& each : entries) {
    each.install_on_cpu(*library, each.name);
    if (built_with_cuda()) {
      each.install_on_cuda(*library, each.name);
    }
  }
}

void enable() {
  static std::once_flag installed;
  std::call_once(installed, [] { install(all_entries()); });
  ++depth;
}

void disable() {
  int64_t seen = depth;
  while (seen > 0 && !depth.compare_exchange_weak(seen, seen - 1)) {
  }
}

bool is_enabled() {
  return depth > 0;
}

c10::Dict<std::string, int64_t> counts() {
  c10::Dict<std::string, int64_t> result;
  for (const Entry& each : all_entries()) {
    result.insert(each.name, each.count->load());
  }
  return result;
}

}  // namespace

Table::Table(std::initializer_list<Entry> entries) {
  all_entries().insert(all_entries().end(), entries);
  // The environment turns the switch on while the library loads, perhaps before this family has.
  if (is_enabled()) {
    install(entries);
  }
}

// As operators, these are within reach of Python without any bindings.
TORCH_LIBRARY(aten_ops, m) {
  m.def("_enable_overrides", enable);
  m.def("_disable_overrides", disable);
  m.def("_overrides_enabled", is_enabled);
  m.def("_override_counts", counts);
  m.def("_missing_code", [](c10::Device device) { return native::missing_code(device); });
  if (c10::utils::check_env("ATEN_OPS_OVERRIDE") == true) {
    enable();
  }
}

}  // namespace aten_ops::overrides
