#pragma once

#include <c10/util/StringUtil.h>

#include <string>

namespace aten_ops::native::cuda {

// Whether ATEN_OPS_LOG_PLANS was set, and not to 0, at the first launch.
bool plan_logging_enabled();

void write_plan_line(const std::string& line);

template <typename... Parts>
void log_plan(const char* kernel, const Parts&... parts) {
  if (plan_logging_enabled()) {
    write_plan_line(c10::str("aten_ops: ", kernel, ": ", parts..., "\n"));
  }
}

}  // namespace aten_ops::native::cuda
