#include "dispatch/Types.h"
#include "native/core/ShiftedLog.h"
#include "native/cuda/rows/ExpSum.cuh"
#include "native/cuda/rows/LaunchRows.cuh"
#include "native/softmax/cuda/Kernels.h"

namespace aten_ops::native::cuda {
namespace {

template <typename scalar_t>
struct LogSumExp : RowOp<scalar_t, void>, ReduceToExpSum<Opmath<scalar_t>> {
  __device__ void store(const ExpSum<Opmath<scalar_t>>& total, const Row& row) const {
    store_narrowed(row.operand<scalar_t>(0), shifted_log(total.shift, total.sum));
  }
};

// The row's gradient times softmax(x). The usual exp(x - result) fails at large magnitudes, where
// the result has rounded log(sum) away.
template <typename scalar_t>
struct LogSumExpBackward : RowOp<scalar_t, scalar_t, 1, 1>, ReduceToExpSum<Opmath<scalar_t>> {
  using T = Opmath<scalar_t>;

  template <typename Slice>
  __device__ void write(const Slice& slice, const ExpSum<T>& total, const Row& row) const {
    const T grad = load_widened(row.operand<const scalar_t>(2));
    const T scale = total.sum == 0 ? T(0) : grad * fast_reciprocal(total.sum);
    slice.map([&](int /*j*/, T x) { return fast_exp(x - total.shift) * scale; });
  }
};

}  // namespace

void logsumexp(const Rows& rows) {
  dispatch_floating(rows.dtypes[1], [&]<typename scalar_t>() {
    launch_rows("logsumexp", rows, LogSumExp<scalar_t>{});
  });
}

void logsumexp_backward(const Rows& rows) {
  dispatch_floating(rows.dtypes[1], [&]<typename scalar_t>() {
    launch_rows("logsumexp_backward", rows, LogSumExpBackward<scalar_t>{});
  });
}

}  // namespace aten_ops::native::cuda
