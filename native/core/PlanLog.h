#pragma once

#include <c10/util/StringUtil.h>

#include <functional>
#include <string>

namespace aten_ops::native {

// Hears each line of the log while it is Forced. For tests.
using PlanListener = std::function<void(const std::string& line)>;

// Whether there is a listener, or ATEN_OPS_LOG_PLANS was set, and not to 0, at the first call.
bool plan_logging_enabled();

void write_plan_line(const std::string& line);

// Logs "kernel: problem -> plan". In a plan, the words without '=' name the code that runs, and the
// others are its parameters. The property test must reach each such name.
template <typename Plan, typename... Problem>
void log_plan(const char* kernel, const Plan& plan, const Problem&... problem) {
  if (plan_logging_enabled()) {
    write_plan_line(c10::str(kernel, ": ", problem..., " -> ", plan));
  }
}

}  // namespace aten_ops::native
