#include "dispatch/Types.h"
#include "native/cuda/rows/LaunchRows.cuh"
#include "native/softmax/cuda/Kernels.h"

namespace aten_ops::native::cuda {
namespace {

// With y the forward result and g its gradient: y * (g - sum(g * y)), or g - exp(y) * sum(g).
template <typename narrow_t, typename wide_t>
struct SoftmaxBackward : RowOp<wide_t, narrow_t, 2>, MergeBySum<Opmath<wide_t>> {
  using T = Opmath<wide_t>;

  bool is_log;

  template <typename Slice, typename Team>
  __device__ T reduce(const Slice& slice, Team& team, const Row& /*row*/) const {
    return team.reduce(slice.sum([&](int /*j*/, T g, T y) { return is_log ? g : g * y; }), Plus{});
  }

  template <typename Slice>
  __device__ void write(const Slice& slice, T sum, const Row& /*row*/) const {
    if (is_log) {
      slice.map([&](int /*j*/, T g, T y) { return g - fast_exp(y) * sum; });
    } else {
      slice.map([&](int /*j*/, T g, T y) { return y * (g - sum); });
    }
  }
};

}  // namespace

void softmax_backward(const Rows& rows, bool is_log) {
  dispatch_widening(rows.dtypes[0], rows.dtypes[1], [&]<typename narrow_t, typename wide_t>() {
    launch_rows(is_log ? "log_softmax_backward" : "softmax_backward", rows,
                SoftmaxBackward<narrow_t, wide_t>{{}, {}, is_log});
  });
}

}  // namespace aten_ops::native::cuda
