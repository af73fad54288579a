#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/core/Tensor.h>
#include <gtest/gtest.h>

#include <functional>
#include <limits>
#include <set>
#include <vector>

#include "native/cuda/rows/RowPlan.h"

namespace aten_ops::test {

using Shape = std::vector<int64_t>;

inline constexpr double kInf = std::numeric_limits<double>::infinity();
inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

struct Config {
  at::DeviceType device;
  at::ScalarType dtype;
};

// Such as cpu_Float. The ctest suites filter on the first part.
std::ostream& operator<<(std::ostream& out, const Config& config);

std::vector<Config> configs(const std::vector<at::DeviceType>& devices = {at::kCPU, at::kCUDA},
                            const std::vector<at::ScalarType>& dtypes = {at::kFloat, at::kDouble,
                                                                         at::kHalf, at::kBFloat16});

inline std::vector<at::ScalarType> inexact_dtypes() {
  return {at::kFloat, at::kDouble, at::kHalf, at::kBFloat16, at::kComplexFloat, at::kComplexDouble};
}

#define INSTANTIATE_OP_TESTS(Suite, ...)                                     \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::ValuesIn(configs(__VA_ARGS__)), \
                           testing::PrintToStringParamName())

// One test body for each device and dtype. It is seeded, and skips if its device is missing, unless
// ATEN_OPS_REQUIRE_CUDA=1 makes that a failure.
class OpTest : public testing::TestWithParam<Config> {
 protected:
  void SetUp() override;

  static bool is_cuda() { return GetParam().device == at::kCUDA; }
  static at::ScalarType dtype() { return GetParam().dtype; }
  static at::TensorOptions options() { return at::device(GetParam().device).dtype(dtype()); }

  // If the device has less, the test is marked as skipped, and is to return.
  static bool has_gigabytes(size_t gigabytes);
  static bool can_spread_far() { return has_gigabytes(2 * c10::elementSize(dtype()) + 2); }

  // Normally distributed.
  static at::Tensor random(at::IntArrayRef shape, double deviation = 1);
  static at::Tensor full(at::IntArrayRef shape, double value);
  static at::Tensor vector(at::ArrayRef<double> values);
  static at::Tensor indices(at::IntArrayRef values);
  // The first is class 0, and the last is the last class.
  static at::Tensor random_targets(int64_t samples, int64_t classes);

  // `call` meets a bad index in a tensor, and waits for its result. On CUDA a device assert has
  // `assertion` in its message, and on the CPU an exception has `fragments`.
  static void expect_bad_index(const std::function<void()>& call, const char* assertion,
                               const std::vector<std::string>& fragments);

  // Runs `body` under the plan that a row operator picks, and on CUDA also with each strategy
  // forced wherever it applies.
  void under_each_row_plan(const std::function<void()>& body);
  void expect_all_row_strategies_ran() const;

 private:
  std::set<native::cuda::RowStrategy> strategies_run_;
};

// Each family adds its tests of more than 2^31 elements to this suite, which runs in bfloat16.
using HugeTensor = OpTest;

// A stream from the pool on CUDA, and none on the CPU.
std::optional<c10::Stream> own_stream(at::DeviceType device);

// Whether `call` throws a c10::Error whose message holds each of `fragments`.
testing::AssertionResult throws(const std::function<void()>& call,
                                const std::vector<std::string>& fragments);

}  // namespace aten_ops::test
