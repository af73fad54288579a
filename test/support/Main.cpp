#include <ATen/Context.h>
#include <c10/util/env.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <iostream>

#include "test/support/Family.h"

namespace {

constexpr int kSkipped = 77;

// libtorch takes ATEN_CPU_CAPABILITY on trust.
bool machine_has([[maybe_unused]] const std::string& capability) {
#ifdef __x86_64__
  if (capability == "avx2") {
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  }
  if (capability == "avx512") {
    return __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
           __builtin_cpu_supports("avx512dq");
  }
#endif
  return true;
}

// Filters out the tests that lie in the folders of the families that are not chosen.
void keep_to_chosen_families() {
  std::string filter = GTEST_FLAG_GET(filter);
  filter += filter.find('-') == std::string::npos ? "-" : ":";
  const testing::UnitTest& tests = *testing::UnitTest::GetInstance();
  for (int i = 0; i < tests.total_test_suite_count(); ++i) {
    const testing::TestSuite& suite = *tests.GetTestSuite(i);
    for (int j = 0; j < suite.total_test_count(); ++j) {
      const testing::TestInfo& test = *suite.GetTestInfo(j);
      const auto is_left_out = [&](const aten_ops::test::Family& family) {
        const auto folder = std::filesystem::path(test.file()).parent_path();
        return folder.filename() == family.name && !is_chosen(family);
      };
      if (std::ranges::any_of(aten_ops::test::families(), is_left_out)) {
        filter += c10::str(suite.name(), '.', test.name(), ':');
      }
    }
  }
  GTEST_FLAG_SET(filter, filter);
}

}  // namespace

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  const std::string capability = c10::utils::get_env("ATEN_CPU_CAPABILITY").value_or("");
  if (!machine_has(capability)) {
    std::cout << "Skipped: this machine has no " << capability << '\n';
    return kSkipped;
  }
  keep_to_chosen_families();
  // This fills each new tensor with NaN, so an element that a kernel misses cannot look right.
  at::globalContext().setDeterministicAlgorithms(true, /*warn_only=*/true);
  // A tool that looks for reads of unwritten memory needs it to stay so.
  at::globalContext().setDeterministicFillUninitializedMemory(
      c10::utils::check_env("ATEN_OPS_NO_FILL") != true);

  if (RUN_ALL_TESTS() != 0) {
    return 1;
  }
  const testing::UnitTest& tests = *testing::UnitTest::GetInstance();
  if (tests.successful_test_count() > 0 || GTEST_FLAG_GET(list_tests)) {
    return 0;
  }
  return tests.skipped_test_count() > 0 ? kSkipped : 1;
}
