#pragma once

#include <map>
#include <mutex>
#include <set>

#include "native/chain/ChainPlan.h"
#include "native/core/Forced.h"
#include "native/core/PlanLog.h"
#include "native/cuda/rows/RowPlan.h"
#include "native/products/cuda/ProductPlan.h"
#include "test/property/Case.h"

namespace aten_ops::test::property {

// While this lives, each thread's operators follow the plans that it drew, and all are counted.
class Plans {
 public:
  explicit Plans(at::DeviceType device);

  // For the calling thread, which must also run its own backward passes.
  static void draw(Case& c);

  // Of those that the device has.
  std::vector<std::string> missing() const;
  // Those that ran, but that the list of the device's plans lacks.
  std::vector<std::string> unlisted() const;
  std::string report() const;
  // Few cases that run each plan in each dtype, twice where that was seen.
  std::set<int64_t> cover() const;

 private:
  void count(const std::string& line);

  std::vector<std::string> listed_;
  mutable std::mutex mutex_;
  std::map<std::string, int64_t> counts_;
  std::map<std::pair<std::string, at::ScalarType>, std::set<int64_t>> first_cases_;
  native::Forced<native::PlanListener> listener_;
  native::cuda::ForcedRowPlanner rows_;
  native::cuda::ForcedProductPlanner products_;
  native::Forced<native::chain::ChainPlanner> chains_;
};

}  // namespace aten_ops::test::property
