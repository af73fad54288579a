#include <ATen/core/TensorBase.h>

#include "native/core/IntMath.h"
#include "native/core/Parallel.h"
#include "native/cpu/Vec.h"
#include "native/exp/LargeLines.h"
#include "native/exp/cpu/Kernels.h"

namespace aten_ops::native::cpu::inline CPU_CAPABILITY {
namespace {

// body(i) takes about `size` elements.
template <typename Body>
void for_each_index(int64_t count, int64_t size, const Body& body) {
  parallel_for(count, ceil_div(kGrainElements, size), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      body(i);
    }
  });
}

}  // namespace

void line_patterns(const at::TensorBase& patterns, const at::TensorBase& matrices) {
  dispatch_inexact(matrices.scalar_type(), [&]<typename scalar_t>() {
    using N = NumberOf<at::opmath_type<scalar_t>>;
    using T = typename N::Real;
    T* const results = patterns.mutable_data_ptr<T>();
    const auto* const entries = static_cast<const N*>(matrices.const_data_ptr());
    const auto side = static_cast<int>(matrices.size(-1));
    for_each_index(patterns.numel(), side, [=](int64_t line) {
      results[line] = static_cast<T>(line_pattern(entries, side, line));
    });
  });
}

void mend_squarings(const LargeSquarings& work) {
  dispatch_inexact(work.dtype, [&]<typename scalar_t>() {
    const LargeSquaring<at::opmath_type<scalar_t>> squaring{work};
    const int64_t lines = work.count * work.side;
    if (work.excesses != nullptr) {
      for_each_index(lines, work.side, [&](int64_t i) { squaring.keep_up(i); });
    }
    if (work.arguments != nullptr) {
      for_each_index(lines * work.side, 1, [&](int64_t i) { squaring.restore(i); });
    }
  });
}

}  // namespace aten_ops::native::cpu::inline CPU_CAPABILITY
