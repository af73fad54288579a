#include "native/combination/CombinationRoute.h"

#include <array>

#include "native/core/PlanLog.h"

namespace aten_ops::native {
namespace {

// Up to here a sum keeps the tighter bound, which is known only of our own kernels.
constexpr int64_t kFewTerms = 16;

Route on_cpu(Route usual, const ProductShape& shape) {
  constexpr int64_t kFewColumns = 8;
  constexpr int64_t kShortSum = 128;
  constexpr int64_t kLongestSum = 65536;  // that Slices takes within the gradient's bound
  if (usual == Route::InnerProducts) {
    return shape.k < kShortSum && shape.n > kFewColumns ? Route::Slices : usual;
  }
  const bool is_narrow = shape.n <= kFewColumns && shape.k >= kShortSum;
  return is_narrow || shape.k > kLongestSum ? Route::InnerProducts : usual;
}

Route on_cuda(Route usual, const ProductShape& shape, c10::ScalarType dtype) {
  // Beyond this many terms for each element moved, cuBLAS is faster on an H100. It has tensor cores
  // for all but float32, and InnerProducts reuses its loads less than Slices does.
  const double limit = dtype == c10::kFloat ? 20 : c10::elementSize(dtype) == 2 ? 10 : 14;
  const bool is_halved = usual == Route::InnerProducts && dtype != c10::kFloat;
  const bool is_arithmetic_bound = shape.intensity() > (is_halved ? limit / 2 : limit);
  if (usual == Route::InnerProducts) {
    constexpr int64_t kShortSum = 256;
    return is_arithmetic_bound || shape.k < kShortSum ? Route::Gemm : usual;
  }
  constexpr int64_t kLongestSum = 512;
  const bool is_serial = shape.k > 64 && shape.m * shape.n < (1 << 20);
  return shape.k > kFewTerms && (is_arithmetic_bound || is_serial || shape.k > kLongestSum)
             ? Route::Gemm
             : usual;
}

}  // namespace

Route choose_route(Route usual, const ProductShape& shape, c10::ScalarType dtype,
                   c10::DeviceType device) {
  Route route = Route::Slices;
  if (!c10::isIntegralType(dtype, /*includeBool=*/true)) {
    route = device == c10::kCUDA ? on_cuda(usual, shape, dtype) : on_cpu(usual, shape);
  }
  log_plan(usual == Route::Slices ? "combination" : "combination_backward", route, shape);
  return route;
}

std::ostream& operator<<(std::ostream& out, Route route) {
  constexpr std::array kNames{"Slices", "InnerProducts", "Gemm"};
  return out << kNames.at(static_cast<size_t>(route));
}

}  // namespace aten_ops::native
