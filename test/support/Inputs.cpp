#include "test/support/Inputs.h"

#include <ATen/Context.h>
#include <ATen/ops/empty.h>

#include <cmath>

namespace aten_ops::test {
namespace {

std::vector<int64_t> row_major_strides(at::IntArrayRef shape, int64_t step, int64_t padding) {
  std::vector<int64_t> strides(shape.size());
  for (size_t dim = shape.size(); dim-- > 0;) {
    strides[dim] = step;
    step = step * shape[dim] + padding;
  }
  return strides;
}

}  // namespace

at::Tensor lay_out(const at::Tensor& values, at::IntArrayRef strides, int64_t offset) {
  int64_t extent = offset + 1;
  for (int64_t dim = 0; dim < values.dim(); ++dim) {
    extent += std::max<int64_t>(values.size(dim) - 1, 0) * strides[dim];
  }
  // Under Main.cpp's settings, at::empty gives NaN.
  return at::empty(extent, values.options())
      .as_strided(values.sizes(), strides, offset)
      .copy_(values);
}

std::vector<at::Tensor> layouts_of(const at::Tensor& values) {
  const at::IntArrayRef shape = values.sizes();
  std::vector<int64_t> reversed =
      row_major_strides(std::vector(shape.rbegin(), shape.rend()), 1, 0);
  std::ranges::reverse(reversed);
  return {values.contiguous(), lay_out(values, row_major_strides(shape, 1, 0), 1),
          lay_out(values, reversed, 0), lay_out(values, row_major_strides(shape, 1, 3), 2),
          lay_out(values, row_major_strides(shape, 2, 0), 0)};
}

at::Tensor spread_far(const at::Tensor& values, int64_t dim) {
  std::vector<int64_t> strides = row_major_strides(values.sizes(), 1, 0);
  strides[dim] = (int64_t{1} << 31) / (values.size(dim) - 1) + values.numel();
  // Unfilled, the storage takes no memory but for the pages that are used.
  const bool fills = at::globalContext().deterministicFillUninitializedMemory();
  at::globalContext().setDeterministicFillUninitializedMemory(false);
  at::Tensor spread = lay_out(values, strides, 0);
  at::globalContext().setDeterministicFillUninitializedMemory(fills);
  return spread;
}

at::Tensor with_special_scores(at::Tensor scores) {
  scores[0][-1] = NAN;
  scores[1][0] = NAN;
  scores[2][0] = -INFINITY;
  scores[3][0] = INFINITY;
  scores[4][1] = -INFINITY;
  return scores;
}

std::string describe(const at::Tensor& tensor) {
  return c10::str("shape ", tensor.sizes(), ", strides ", tensor.strides(), ", offset ",
                  tensor.storage_offset());
}

}  // namespace aten_ops::test
