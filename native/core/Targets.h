#pragma once

#include <c10/macros/Macros.h>

#include <cstdint>
#include <optional>

namespace at {
class Tensor;
}

// Indices of classes, and how those out of range are reported.
namespace aten_ops::native {

// Throws unless it is int64 or int32.
void check_index_dtype(const char* op, const char* name, const at::Tensor& indices);

struct BadTarget {
  int64_t value;
  int64_t sample;
};

// The first that is neither a class nor ignored. The host sees only those of a CPU tensor.
std::optional<BadTarget> find_bad_target(const at::Tensor& targets, int64_t classes,
                                         std::optional<int64_t> ignored = std::nullopt);

#ifdef __CUDACC__
// As it never returns, its callers need not save their registers.
[[noreturn]] inline __device__ __noinline__ void report_bad_target(int64_t target, int64_t classes,
                                                                   const char* message) {
  printf("%s: expected [0, %lld), but got %lld\n", message, static_cast<long long>(classes),
         static_cast<long long>(target));
  CUDA_KERNEL_ASSERT_MSG(false, message);
  __trap();
  __builtin_unreachable();
}
#endif

// For those that the host has not seen.
inline C10_DEVICE void assert_target([[maybe_unused]] int64_t target,
                                     [[maybe_unused]] int64_t classes,
                                     [[maybe_unused]] const char* message) {
#ifdef __CUDA_ARCH__
  if (target < 0 || target >= classes) {
    report_bad_target(target, classes, message);
  }
#endif
}

}  // namespace aten_ops::native
