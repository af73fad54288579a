#include "native/cuda/PlanLog.h"

#include <c10/util/env.h>

#include <iostream>

namespace aten_ops::native::cuda {

bool plan_logging_enabled() {
  static const bool enabled = [] {
    const std::string value = c10::utils::get_env("ATEN_OPS_LOG_PLANS").value_or("");
    return !value.empty() && value != "0";
  }();
  return enabled;
}

void write_plan_line(const std::string& line) {
  std::cerr << line;
}

}  // namespace aten_ops::native::cuda
