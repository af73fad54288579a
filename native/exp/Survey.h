#pragma once

#include <ATen/core/Tensor.h>

#include <array>
#include <vector>

namespace aten_ops::native {

// What the host needs to know of a large matrix.
struct Survey {
  int pattern;
  // The 1-norms of its powers. The first is NaN if an entry is not finite.
  std::array<double, 3> norms;
};

// `powers` is (k, 1, count, n, n) for the first k powers, or (k, 2, count, n, n) with their
// derivatives. This waits for the device.
std::vector<Survey> survey(const at::Tensor& powers);

}  // namespace aten_ops::native
