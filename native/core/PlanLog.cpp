#include "native/core/PlanLog.h"

#include <c10/util/env.h>

#include <iostream>

#include "native/core/Forced.h"

namespace aten_ops::native {
namespace {

bool prints_plans() {
  static const bool prints = [] {
    const std::string value = c10::utils::get_env("ATEN_OPS_LOG_PLANS").value_or("");
    return !value.empty() && value != "0";
  }();
  return prints;
}

}  // namespace

bool plan_logging_enabled() {
  return prints_plans() || Forced<PlanListener>::current() != nullptr;
}

void write_plan_line(const std::string& line) {
  if (const PlanListener* listener = Forced<PlanListener>::current()) {
    (*listener)(line);
  }
  if (prints_plans()) {
    std::cerr << "aten_ops: " + line + "\n";  // in one piece, as other threads log too
  }
}

}  // namespace aten_ops::native
