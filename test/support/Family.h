#pragma once

#include <ATen/core/Tensor.h>
#include <gtest/gtest.h>

#include <memory>
#include <string>
#include <vector>

namespace aten_ops::test {

namespace property {
class Case;
}

using Names = std::vector<std::string>;
using Results = std::vector<at::Tensor>;

// What the tests that span all families need of each. Its RandomCases.cpp adds it.
struct Family {
  // Draws the arguments of an operator, and holds its results and gradients to the reference.
  struct Operator {
    const char* name;
    void (*check)(property::Case&);
  };

  std::string name;  // of its folder
  std::vector<Operator> operators;
  // The names in the plan log that its random cases must reach.
  Names (*plans)(at::DeviceType);
  // Runs each kernel on `x`, a few long rows: that takes clusters, workspaces and several launches.
  Results (*run_kernels)(const at::Tensor& x);
  // For a family with a planner of its own. While what the first returns lives, each thread follows
  // the plan that it last drew with the second.
  std::shared_ptr<void> (*force_plans)() = nullptr;
  void (*draw_plan)(property::Case&) = nullptr;
};

struct AddFamily {
  explicit AddFamily(Family family);
};

// In the order of their names.
const std::vector<Family>& families();

// ATEN_OPS_FAMILY keeps a run to one family. Without it, all are chosen.
bool is_chosen(const Family& family);

// run_kernels of the chosen families.
Results run_all(const at::Tensor& x);

testing::AssertionResult same_bits(const Results& a, const Results& b);

}  // namespace aten_ops::test
