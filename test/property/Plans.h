#pragma once

#include <map>
#include <mutex>
#include <set>

#include "native/core/Forced.h"
#include "native/core/PlanLog.h"
#include "native/cuda/rows/RowPlan.h"
#include "test/property/Case.h"
#include "test/support/Family.h"

namespace aten_ops::test::property {

// For each pattern, each way to take one word from each of its lists.
Names phrases(std::initializer_list<std::initializer_list<Names>> patterns);

// The plans of the row operators that go by these names.
Names row_plans(at::DeviceType device, const Names& kernels);

// The same for bulky ones.
Names bulky_row_plans(at::DeviceType device, const Names& kernels);

// Whether the real GPU can run Hopper's GEMM.
bool has_warpgroups();

// The GPU that the calling thread's case pretends to have.
native::cuda::DeviceLimits drawn_limits(native::cuda::DeviceLimits real);

// While this lives, each thread's operators follow the plans that it drew, and all are counted.
class Plans {
 public:
  explicit Plans(at::DeviceType device);

  // For the calling thread, which must also run its own backward passes.
  static void draw(Case& c);

  // Of those that the chosen families have on the device.
  Names missing() const;
  // Those that ran, but that the list of the device's plans lacks.
  Names unlisted() const;
  std::string report() const;
  // Few cases that run each plan in each dtype, twice where that was seen.
  std::set<int64_t> cover() const;

 private:
  void count(const std::string& line);

  Names listed_;
  Names required_;
  mutable std::mutex mutex_;
  std::map<std::string, int64_t> counts_;
  std::map<std::pair<std::string, at::ScalarType>, std::set<int64_t>> first_cases_;
  native::Forced<native::PlanListener> listener_;
  native::cuda::ForcedRowPlanner rows_;
  std::vector<std::shared_ptr<void>> planners_of_families_;
};

}  // namespace aten_ops::test::property
