#include "dispatch/Types.h"
#include "native/cpu/Kernels.h"
#include "native/cpu/rows/ExpSum.h"
#include "native/cpu/rows/RunRows.h"

namespace aten_ops::native::cpu::inline CPU_CAPABILITY {
namespace {

template <typename scalar_t>
struct Softmax : RowOp<scalar_t, scalar_t>, MergeExpSums<at::opmath_type<scalar_t>> {
  using T = at::opmath_type<scalar_t>;
  using V = Vec<T>;

  template <typename Slice>
  ExpSum<T> reduce(Slice& slice, const Lanes<T>& /*lanes*/) const {
    const V shift = finite_max(slice);
    return {shift, slice.sum_and_keep([=](V /*j*/, V x) { return fast_exp(x - shift); })};
  }

  template <typename Slice>
  void write(const Slice& slice, const ExpSum<T>& total, const Lanes<T>& /*lanes*/) const {
    // A row of -inf has sum 0, and turns NaN as 0 * inf.
    const V scale = V::blendv(kNaN<T>, V(1) / total.sum, total.sum < V(kInfinity<T>));
    if (slice.has_kept()) {
      slice.scale_kept(scale);
    } else {
      slice.map([=](V /*j*/, V x) { return fast_exp(x - total.shift) * scale; });
    }
  }
};

}  // namespace

void softmax(const Rows& rows) {
  dispatch_floating(rows.dtypes[1],
                    [&]<typename scalar_t>() { run_rows(rows, Softmax<scalar_t>{}); });
}

}  // namespace aten_ops::native::cpu::inline CPU_CAPABILITY
