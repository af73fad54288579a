#pragma once

#include <atomic>
#include <utility>

namespace aten_ops::native {

// While it lives, operators in all threads ask `planner` instead of their own. For tests.
template <typename Planner>
class Forced {
 public:
  explicit Forced(Planner planner)
      : planner_(std::move(planner)), previous_(slot().exchange(&planner_)) {}
  Forced(const Forced&) = delete;
  Forced& operator=(const Forced&) = delete;
  ~Forced() { slot() = previous_; }

  // Null if none is forced.
  static const Planner* current() { return slot(); }

 private:
  static std::atomic<const Planner*>& slot() {
    static std::atomic<const Planner*> planner = nullptr;
    return planner;
  }

  Planner planner_;
  const Planner* previous_;
};

}  // namespace aten_ops::native
