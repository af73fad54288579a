#include "native/core/Gemm.h"

#include <ATen/OpMathType.h>
#include <ATen/ops/empty.h>

#include <algorithm>

#include "dispatch/CoreStubs.h"
#include "native/core/IntMath.h"
#include "native/core/Matrix.h"
#include "native/core/Parallel.h"
#include "native/core/Rows.h"
#include "native/core/SumOfParts.h"

namespace at::native {
DEFINE_DISPATCH(aten_ops_gemm_stub);
DEFINE_DISPATCH(aten_ops_combine_slices_stub);
}  // namespace at::native

namespace aten_ops::native {
namespace {

// BLAS may add a whole sum term by term. So it gets chunks, which go into a few accumulators.
constexpr int64_t kChunk = 1024;
constexpr int64_t kMaxChunksPerAccumulator = 512;
// Accumulators of this many elements in all fill a GPU.
constexpr int64_t kAccumulatorElements = 1 << 22;

at::Tensor for_blas(const at::Tensor& matrix) {
  const bool is_usable =
      has_dense_rows(matrix.t()) || (has_dense_rows(matrix) && !matrix.is_conj());
  return is_usable ? matrix : matrix.clone(at::MemoryFormat::Contiguous);
}

}  // namespace

void gemm(const at::Tensor& result, const at::Tensor& left, const at::Tensor& right) {
  const at::Tensor a = for_blas(left);
  const at::Tensor b = for_blas(right);
  // `count` chunks of `size` terms, from term `first` on, each to its own matrix of `out`.
  const auto multiply = [&](const at::Tensor& out, int64_t first, int64_t count, int64_t size) {
    at::native::aten_ops_gemm_stub(
        result.device().type(), out.narrow(0, 0, count),
        a.narrow(1, first, count * size).unflatten(1, {count, size}).transpose(0, 1),
        b.narrow(0, first, count * size).unflatten(0, {count, size}), /*accumulates=*/first > 0,
        nullptr);
  };
  const int64_t terms = a.size(1);
  if (terms <= kChunk) {
    multiply(result.unsqueeze(0), 0, 1, terms);
    return;
  }

  const int64_t chunks = terms / kChunk;
  const int64_t count = std::clamp(kAccumulatorElements / result.numel(),
                                   ceil_div(chunks, kMaxChunksPerAccumulator), chunks);
  const at::ScalarType dtype = at::toOpMathType(result.scalar_type());
  const bool is_in_place = count == 1 && dtype == result.scalar_type();
  const at::Tensor accumulators = is_in_place ? result.unsqueeze(0)
                                              : at::empty({count, result.size(0), result.size(1)},
                                                          result.options().dtype(dtype));
  for (int64_t chunk = 0; chunk < chunks; chunk += count) {
    multiply(accumulators, chunk * kChunk, std::min(count, chunks - chunk), kChunk);
  }
  if (terms % kChunk != 0) {
    multiply(accumulators, chunks * kChunk, 1, terms % kChunk);
  }
  if (!is_in_place) {
    add_up(result, accumulators, 1);
  }
}

void batched_gemm(const at::Tensor& out, const at::Tensor& left, const at::Tensor& right,
                  bool accumulates) {
  if (!out.is_cpu()) {
    at::native::aten_ops_gemm_stub(out.device().type(), out, left, right, accumulates, nullptr);
    return;
  }
  // ATen's CPU product obeys the settings for matmul precision, so our own kernel runs.
  const at::Tensor product = accumulates ? at::empty(out.sizes(), out.options()) : out;
  const std::array matrices{product.unbind(), left.unbind(), right.unbind()};
  const auto multiply = [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      for_each_rows({per_element(matrices[0][i]), per_element(matrices[2][i])}, 0,
                    [&](const Rows& rows) {
                      at::native::aten_ops_combine_slices_stub(c10::kCPU, rows, matrices[1][i]);
                    });
    }
  };
  if (out.size(0) < at::get_num_threads()) {
    multiply(0, out.size(0));
  } else {
    parallel_for(out.size(0), 1, multiply);
  }
  if (accumulates) {
    out.add_(product);
  }
}

}  // namespace aten_ops::native
