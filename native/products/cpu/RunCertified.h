#pragma once

#include "native/core/Parallel.h"
#include "native/products/cpu/Direct.h"
#include "native/products/cpu/Factors.h"

namespace aten_ops::native::cpu::inline CPU_CAPABILITY {

// Computes `result`, which is kOut or kGradA, for log_matmul. certified(product, a, b) computes the
// certified part from the factors, and returns whether anything is left.
// directly(tile, is_after_product) computes that, or everything.
template <typename T, typename Certified, typename Directly>
void run_certified(const MatrixProducts& products, ProductOperand result, bool is_direct_only,
                   const Certified& certified, const Directly& directly) {
  // Below this, the product saves too few exponentials to repay its passes. Backward must agree
  // with the forward pass, so the choice depends on the shape alone.
  constexpr double kLeastIntensity = 3.5;
  const ProductShape& shape = products.shape;
  const bool is_direct = is_direct_only || shape.intensity() <= kLeastIntensity;
  log_plan(result == kOut ? "log_matmul" : "log_matmul_backward",
           is_direct ? "Direct" : "Certified", products.count(), " of ", shape);
  if (is_direct) {
    for_each_tile<T>(products, result, [&](const Tile& tile) { directly(tile, false); });
    return;
  }
  const auto run = [&](int64_t begin, int64_t end) {
    for (int64_t item = begin; item < end; ++item) {
      const Product product = products[item];
      const Ranges<T> rows(product.matrix<T>(kA), shape.m, shape.k);
      const Ranges<T> columns(product.matrix<T>(kB).transposed(), shape.n, shape.k);
      if (certified(product, rows.factors(), columns.factors())) {
        for_each_tile<T>(product, result, [&](const Tile& tile) { directly(tile, true); });
      }
    }
  };
  // A few large products each have all the threads.
  const int64_t count = products.count();
  const int64_t elements = shape.m * shape.k + shape.k * shape.n + shape.m * shape.n;
  if (elements > 4 * kGrainElements && count < 4 * int64_t{at::get_num_threads()}) {
    run(0, count);
  } else {
    parallel_for(count, ceil_div(kGrainElements, elements), run);
  }
}

}  // namespace aten_ops::native::cpu::inline CPU_CAPABILITY
