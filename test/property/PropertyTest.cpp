#include <ATen/Parallel.h>
#include <c10/core/AutogradState.h>
#include <c10/core/StreamGuard.h>
#include <c10/util/env.h>
#include <sched.h>

#include <atomic>
#include <iostream>
#include <iterator>
#include <thread>

#include "test/property/Plans.h"

namespace aten_ops::test::property {
namespace {

// Cases take the operators in turn, whichever families are chosen.
std::pair<const Family&, const Family::Operator&> operator_of(int64_t number) {
  static const auto all = [] {
    std::vector<std::pair<const Family&, const Family::Operator&>> pairs;
    for (const Family& family : families()) {
      for (const Family::Operator& op : family.operators) {
        pairs.emplace_back(family, op);
      }
    }
    return pairs;
  }();
  return all[number % all.size()];
}

// Separated by spaces.
std::vector<int64_t> numbers_in(const char* variable) {
  std::istringstream words(c10::utils::get_env(variable).value_or(""));
  return {std::istream_iterator<int64_t>(words), {}};
}

int64_t setting(const char* variable, int64_t otherwise) {
  const std::vector<int64_t> numbers = numbers_in(variable);
  return numbers.empty() ? otherwise : numbers[0];
}

// Whether the case passes. If not, one line tells how to repeat it, and what it was.
bool passes(int64_t number, at::DeviceType device) {
  const Family::Operator& op = operator_of(number).second;
  Case c(number, device);
  Plans::draw(c);
  try {
    op.check(c);
    return true;
  } catch (const std::exception& error) {
    const std::string_view message = error.what();
    ADD_FAILURE() << "tools/test property --device " << device << " --case " << number << "  # "
                  << op.name << "; " << c.notes() << message.substr(0, message.find('\n'));
    return false;
  }
}

// Runs `work` on a thread for each core. The references take most of the time, and are serial.
void on_workers(at::DeviceType device, const std::function<void()>& work) {
  cpu_set_t cores;
  sched_getaffinity(0, sizeof(cores), &cores);
  const int usual = at::get_num_threads();
  at::set_num_threads(device == at::kCPU ? 2 : 1);
  {
    std::vector<std::jthread> workers(setting("ATEN_OPS_WORKERS", CPU_COUNT(&cores)));
    for (std::jthread& worker : workers) {
      worker = std::jthread([&] {
        at::init_num_threads();
        c10::AutogradState::get_tls_state().set_multithreading_enabled(false);
        const c10::OptionalStreamGuard guard(own_stream(device));
        work();
      });
    }
  }
  at::set_num_threads(usual);
}

using Property = OpTest;

// It goes on beyond ATEN_OPS_CASES cases until it has reached every plan. ATEN_OPS_ONLY lists cases
// to run instead, and ATEN_OPS_PRINT_COVER=1 prints a short such list that reaches every plan.
TEST_P(Property, OperatorsMatchTheirReferencesUnderEveryPlan) {
  constexpr int64_t kShortRun = 2000;
  constexpr int64_t kLongestSearch = 30000;
  constexpr int kMostFailures = 25;
  const at::DeviceType device = GetParam().device;
  const Plans plans(device);
  const std::vector<int64_t> only = numbers_in("ATEN_OPS_ONLY");
  const int64_t cases = setting("ATEN_OPS_CASES", kShortRun);
  const auto is_wanted = [&](int64_t index) {
    return !only.empty() ? index < std::ssize(only)
                         : index < cases || (index < kLongestSearch && !plans.missing().empty());
  };

  std::atomic<int64_t> next = 0;
  std::atomic<int64_t> done = 0;
  std::atomic<int> failures = 0;
  on_workers(device, [&] {
    for (int64_t index = next++; failures < kMostFailures && is_wanted(index); index = next++) {
      const int64_t number = only.empty() ? index : only[index];
      if (is_chosen(operator_of(number).first)) {
        failures += passes(number, device) ? 0 : 1;
        ++done;
      }
    }
  });
  std::cout << plans.report() << " in " << done << " cases on " << device << ", of which "
            << failures << " failed\n";
  if (setting("ATEN_OPS_PRINT_COVER", 0) == 1) {
    std::cout << "Cover: " << c10::Join(" ", plans.cover()) << '\n';
  }
  EXPECT_EQ(plans.unlisted(), std::vector<std::string>{});
  EXPECT_TRUE(!only.empty() || plans.missing().empty())
      << "missing: " << c10::Join(", ", plans.missing());
}

// The cases draw their own dtypes.
INSTANTIATE_OP_TESTS(Property, {at::kCPU, at::kCUDA}, {at::kFloat});

}  // namespace
}  // namespace aten_ops::test::property
