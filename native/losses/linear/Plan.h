#pragma once

#include <c10/core/ScalarType.h>
#include <c10/core/SymInt.h>

#include <functional>
#include <optional>
#include <ostream>

#include "native/core/Forced.h"

// How the linear losses spend their workspace.
namespace aten_ops::native {

struct LinearProblem {
  c10::SymInt tokens;
  c10::SymInt classes;
  c10::SymInt depth;
  c10::ScalarType dtype;
  bool is_cpu;
  std::optional<int64_t> workspace;  // in bytes
  // Whether backward may use the kept classes' rows of the weight's gradient, which it writes last.
  bool may_borrow = false;
};

// The fewest bytes that forward can work in, or backward too, with `kept` classes.
c10::SymInt least_workspace(const LinearProblem& problem, const std::optional<c10::SymInt>& kept);

// How many classes' weights forward keeps for backward, in whole tiles.
c10::SymInt plan_kept(const LinearProblem& problem);

// Both counts are of classes, in whole tiles.
struct LinearPlan {
  bool is_fused;   // whether our own product computes the logits, which are then never stored
  int64_t chunk;   // whose logits or weights are computed at once
  int64_t merged;  // whose sums forward holds at once, unless they are kept
  bool borrows;    // whether backward's chunk lies in the weight's gradient
};

std::ostream& operator<<(std::ostream& out, const LinearPlan& plan);

LinearPlan plan_linear(const LinearProblem& problem, int64_t kept, bool can_fuse, bool is_backward);

struct LinearForcing {
  bool is_portable = false;
  bool keeps_for_few_tokens = false;
};

using ForcedLinearPlanner = Forced<std::function<LinearForcing()>>;

}  // namespace aten_ops::native
