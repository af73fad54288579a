#include <ATen/core/TensorBase.h>

#include <algorithm>

#include "dispatch/Types.h"
#include "native/core/IntMath.h"
#include "native/core/Parallel.h"
#include "native/losses/cpu/Kernels.h"

namespace aten_ops::native::cpu::inline CPU_CAPABILITY {

void class_sums(const at::TensorBase& terms, const at::TensorBase& target, int64_t classes,
                AddParts add_parts) {
  constexpr int64_t kSamplesPerPart = 512;
  const int64_t samples = terms.numel();
  const int64_t parts = ceil_div(samples, kSamplesPerPart);
  const auto* targets = target.const_data_ptr<int64_t>();
  dispatch_opmath(terms.scalar_type(), [&]<typename T>() {
    const T* values = terms.const_data_ptr<T>();
    auto* sums = static_cast<T*>(add_parts(parts));
    parallel_for(parts, /*grain=*/32, [&](int64_t begin, int64_t end) {
      std::fill(sums + begin * classes, sums + end * classes, T(0));
      for (int64_t i = begin * kSamplesPerPart; i < std::min(end * kSamplesPerPart, samples); ++i) {
        sums[i / kSamplesPerPart * classes + targets[i]] += values[i];
      }
    });
  });
}

}  // namespace aten_ops::native::cpu::inline CPU_CAPABILITY
