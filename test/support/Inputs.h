#pragma once

#include <ATen/core/Tensor.h>

#include <vector>

namespace aten_ops::test {

// The same values in a new storage that ends with the last of them.
at::Tensor lay_out(const at::Tensor& values, at::IntArrayRef strides, int64_t offset);

// The same values laid out in several ways: contiguous, one element into the storage, with the
// dimensions in reverse order, with padded rows, and with a gap after each element. The gaps of a
// floating tensor hold NaN.
std::vector<at::Tensor> layouts_of(const at::Tensor& values);

// The same values with `dim` so widely spaced that its last index lies beyond 2^31 elements.
at::Tensor spread_far(const at::Tensor& values, int64_t dim);

// Puts NaN or an infinity into each of the first five rows, at class 0 or at another.
at::Tensor with_special_scores(at::Tensor scores);

// For SCOPED_TRACE.
std::string describe(const at::Tensor& tensor);

}  // namespace aten_ops::test
