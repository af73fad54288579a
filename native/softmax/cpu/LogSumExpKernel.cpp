#include "dispatch/Types.h"
#include "native/core/ShiftedLog.h"
#include "native/cpu/rows/ExpSum.h"
#include "native/cpu/rows/RunRows.h"
#include "native/softmax/cpu/Kernels.h"

namespace aten_ops::native::cpu::inline CPU_CAPABILITY {
namespace {

template <typename scalar_t>
struct LogSumExp : RowOp<scalar_t, void>, MergeExpSums<at::opmath_type<scalar_t>> {
  using T = at::opmath_type<scalar_t>;

  template <typename Slice>
  ExpSum<T> reduce(Slice& slice, const Lanes<T>& /*lanes*/) const {
    return reduce_to_exp_sum<false>(slice);
  }

  void store(const ExpSum<T>& total, const Lanes<T>& lanes) const {
    std::array<T, kLanes<T>> shifts;
    total.shift.store(shifts.data());
    lanes.scatter(total.sum, [&, lane = 0](const Row& row, T sum) mutable {
      *row.operand<scalar_t>(0) = static_cast<scalar_t>(shifted_log(shifts[lane++], sum));
    });
  }
};

// The row's gradient times softmax(x). The usual exp(x - result) fails at large magnitudes, where
// the result has rounded log(sum) away.
template <typename scalar_t>
struct LogSumExpBackward : RowOp<scalar_t, scalar_t>, MergeExpSums<at::opmath_type<scalar_t>> {
  using T = at::opmath_type<scalar_t>;
  using V = Vec<T>;

  template <typename Slice>
  ExpSum<T> reduce(Slice& slice, const Lanes<T>& /*lanes*/) const {
    return reduce_to_exp_sum<true>(slice);
  }

  template <typename Slice>
  void write(const Slice& slice, const ExpSum<T>& total, const Lanes<T>& lanes) const {
    const V grad = lanes.gather([](const Row& row) { return *row.operand<const scalar_t>(2); });
    write_exponentials(slice, total.shift, V::blendv(grad / total.sum, V(0), total.sum == V(0)));
  }
};

}  // namespace

void logsumexp(const Rows& rows) {
  dispatch_floating(rows.dtypes[1], [&]<typename scalar_t>() {
    run_rows("logsumexp", rows, LogSumExp<scalar_t>{});
  });
}

void logsumexp_backward(const Rows& rows) {
  dispatch_floating(rows.dtypes[1], [&]<typename scalar_t>() {
    run_rows("logsumexp_backward", rows, LogSumExpBackward<scalar_t>{});
  });
}

}  // namespace aten_ops::native::cpu::inline CPU_CAPABILITY
