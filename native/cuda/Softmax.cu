#include "dispatch/Types.h"
#include "native/cuda/Kernels.h"
#include "native/cuda/rows/ExpSum.cuh"
#include "native/cuda/rows/LaunchRows.cuh"

namespace aten_ops::native::cuda {
namespace {

template <typename scalar_t>
struct Softmax : RowOp<scalar_t, scalar_t>, ReduceToExpSum<Opmath<scalar_t>> {
  using T = Opmath<scalar_t>;

  template <typename Slice>
  __device__ void write(const Slice& slice, const ExpSum<T>& total, const Row& /*row*/) const {
    // A row of -inf has sum 0, and turns NaN as 0 * inf.
    const T scale = total.sum < kInfinity<T> ? fast_reciprocal(total.sum) : kNaN<T>;
    slice.map([&](int /*j*/, T x) { return fast_exp(x - total.shift) * scale; });
  }
};

}  // namespace

void softmax(const Rows& rows) {
  dispatch_floating(rows.dtypes[1], [&]<typename scalar_t>() {
    launch_rows("softmax", rows, Softmax<scalar_t>{});
  });
}

}  // namespace aten_ops::native::cuda
