#include "dispatch/Types.h"
#include "native/cuda/rows/ExpSum.cuh"
#include "native/cuda/rows/LaunchRows.cuh"
#include "native/softmax/cuda/Kernels.h"

namespace aten_ops::native::cuda {
namespace {

template <typename input_t, typename output_t>
struct Softmax : RowOp<input_t, output_t>, ReduceToExpSum<Opmath<input_t>> {
  using T = Opmath<input_t>;

  bool is_log;

  template <typename Slice>
  __device__ void write(const Slice& slice, const ExpSum<T>& total, const Row& /*row*/) const {
    // A row of -inf has sum 0, and turns NaN by itself: as -inf + inf, or as 0 * inf.
    const T sum = total.sum < kInfinity<T> ? total.sum : kNaN<T>;
    if (is_log) {
      const T log_sum = fast_log(sum);
      slice.map([&](int /*j*/, T x) { return (x - total.shift) - log_sum; });
    } else {
      const T scale = fast_reciprocal(sum);
      slice.map([&](int /*j*/, T x) { return fast_exp(x - total.shift) * scale; });
    }
  }
};

}  // namespace

void softmax(const Rows& rows, bool is_log) {
  dispatch_widening(rows.dtypes[1], rows.dtypes[0], [&]<typename input_t, typename output_t>() {
    launch_rows(is_log ? "log_softmax" : "softmax", rows,
                Softmax<input_t, output_t>{{}, {}, is_log});
  });
}

}  // namespace aten_ops::native::cuda
