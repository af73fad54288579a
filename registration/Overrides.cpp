#include "registration/Overrides.h"

#include <c10/util/env.h>
#include <unistd.h>

#include <cstdlib>
#include <iostream>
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
    result.insert(each.name, each.counts->ours.load());
  }
  return result;
}

// In one write, so that the reports of several processes do not mix.
void print_report() {
  const auto line = [](int64_t ours, int64_t stock) {
    return c10::str(ours, " ran our kernels, ", stock, " went to stock\n");
  };
  Counts all;
  std::string details;
  for (const Entry& each : all_entries()) {
    const auto& [ours, stock] = *each.counts;
    all.ours += ours;
    all.stock += stock;
    details += ours + stock > 0 ? c10::str("  ", each.name, ": ", line(ours, stock)) : "";
  }
  std::cerr << c10::str("aten_ops, calls in process ", getpid(), ": ", line(all.ours, all.stock),
                        details);
}

void follow_environment() {
  constexpr const char* kVariable = "ATEN_OPS_OVERRIDE";
  const std::string value = c10::utils::get_env(kVariable).value_or("");
  if (value == "1" || value == "report") {
    enable();
  } else if (!value.empty() && value != "0") {
    TORCH_WARN("aten_ops: expected ", kVariable, " to be 0, 1 or report, but got '", value,
               "'. The overrides stay off.");
  }
  // enable() has made the entries, so they outlive the report.
  if (value == "report") {
    TORCH_CHECK(std::atexit(print_report) == 0, "aten_ops: cannot arrange for the report");
  }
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
  follow_environment();
}

}  // namespace aten_ops::overrides
