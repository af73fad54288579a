#include "test/support/OpTest.h"

#include <ATen/Context.h>
#include <ATen/ops/full.h>
#include <ATen/ops/randint.h>
#include <ATen/ops/randn.h>
#include <ATen/ops/tensor.h>
#include <c10/core/CachingDeviceAllocator.h>
#include <c10/core/impl/VirtualGuardImpl.h>
#include <c10/util/env.h>
#include <unistd.h>

#include "aten_ops/build_info.h"

namespace aten_ops::test {

using native::cuda::kRowStrategies;

std::ostream& operator<<(std::ostream& out, const Config& config) {
  return out << config.device << '_' << config.dtype;
}

std::vector<Config> configs(const std::vector<at::DeviceType>& devices,
                            const std::vector<at::ScalarType>& dtypes) {
  std::vector<Config> all;
  for (const at::DeviceType device : devices) {
    for (const at::ScalarType dtype : dtypes) {
      all.push_back({device, dtype});
    }
  }
  return all;
}

namespace {

void skip(const Config& config, const std::string& reason) {
  const bool is_required = c10::utils::check_env("ATEN_OPS_REQUIRE_CUDA") == true;
  ASSERT_FALSE(config.device == at::kCUDA && is_required) << reason;
  GTEST_SKIP() << reason;
}

}  // namespace

void OpTest::SetUp() {
  if (is_cuda() && !(built_with_cuda() && at::hasCUDA())) {
    skip(GetParam(), built_with_cuda() ? "there is no GPU" : "this build has no CUDA kernels");
  }
  at::manual_seed(0);
}

bool OpTest::has_gigabytes(size_t gigabytes) {
  auto bytes = static_cast<size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGE_SIZE));
  if (is_cuda()) {
    at::globalContext().lazyInitDevice(at::kCUDA);
    bytes = at::getDeviceAllocator(at::kCUDA)->getMemoryInfo(0).second;
  }
  const bool has_enough = bytes >= gigabytes << 30U;
  if (!has_enough) {
    skip(GetParam(), c10::str("it needs ", gigabytes, " GB of memory"));
  }
  return has_enough;
}

at::Tensor OpTest::random(at::IntArrayRef shape, double deviation) {
  const at::ScalarType widest = c10::isComplexType(dtype()) ? at::kComplexDouble : at::kDouble;
  return (at::randn(shape, options().dtype(widest)) * deviation).to(dtype());
}

at::Tensor OpTest::full(at::IntArrayRef shape, double value) {
  return at::full(shape, value, options());
}

at::Tensor OpTest::vector(at::ArrayRef<double> values) {
  return at::tensor(values, at::kDouble).to(options());
}

at::Tensor OpTest::indices(at::IntArrayRef values) {
  return at::tensor(values, at::kLong).to(GetParam().device);
}

at::Tensor OpTest::random_targets(int64_t samples, int64_t classes) {
  at::Tensor target = at::randint(classes, {samples}, options().dtype(at::kLong));
  target[0] = 0;
  target[-1] = classes - 1;
  return target;
}

void OpTest::expect_bad_index(const std::function<void()>& call, const char* assertion,
                              const std::vector<std::string>& fragments) {
  if (is_cuda()) {
    // A device assert ends the process's use of the GPU, so a child takes it.
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    EXPECT_DEATH(std::_Exit(throws(call, {"device-side assert"}) ? 1 : 0), assertion);
  } else {
    EXPECT_TRUE(throws(call, fragments));
  }
}

void OpTest::under_each_row_plan(const std::function<void()>& body) {
  body();
  if (!is_cuda()) {
    return;
  }
  for (const auto strategy : kRowStrategies) {
    SCOPED_TRACE(c10::str("forcing ", strategy));
    const native::cuda::ForcedRowPlanner forced([&](const auto& problem, const auto& limits) {
      const auto plan = plan_rows_as(strategy, problem, limits);
      if (plan || (strategy == native::cuda::RowStrategy::Cluster && limits.cluster_blocks == 1)) {
        strategies_run_.insert(strategy);
      }
      return plan ? *plan : plan_rows(problem, limits);
    });
    body();
  }
}

void OpTest::expect_all_row_strategies_ran() const {
  EXPECT_EQ(strategies_run_.size(), is_cuda() ? kRowStrategies.size() : 0);
}

INSTANTIATE_OP_TESTS(HugeTensor, {at::kCPU, at::kCUDA}, {at::kBFloat16});

std::optional<c10::Stream> own_stream(at::DeviceType device) {
  if (device == at::kCPU) {
    return std::nullopt;
  }
  at::globalContext().lazyInitDevice(device);
  return c10::impl::VirtualGuardImpl(device).getStreamFromGlobalPool({device, 0});
}

testing::AssertionResult throws(const std::function<void()>& call,
                                const std::vector<std::string>& fragments) {
  try {
    call();
  } catch (const c10::Error& error) {
    for (const std::string& fragment : fragments) {
      if (error.msg().find(fragment) == std::string::npos) {
        return testing::AssertionFailure()
               << '"' << error.msg() << "\" lacks \"" << fragment << '"';
      }
    }
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

}  // namespace aten_ops::test
