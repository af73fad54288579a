#include "dispatch/Types.h"
#include "native/cpu/rows/RunRows.h"
#include "native/softmax/cpu/Kernels.h"

namespace aten_ops::native::cpu::inline CPU_CAPABILITY {
namespace {

// With y the forward result and g its gradient: y * (g - sum(g * y)), or g - exp(y) * sum(g).
template <typename narrow_t, typename wide_t>
struct SoftmaxBackward : RowOp<wide_t, narrow_t, 2>, MergeBySum<at::opmath_type<wide_t>> {
  using T = at::opmath_type<wide_t>;
  using V = Vec<T>;
  // One reduction saves three transposes. That pays in float32, which needs no buffer along a row,
  // and whose lanes at::vec reduces in registers.
  static constexpr int64_t kMinVectorsAlong = std::is_same_v<narrow_t, float> ? 1 : 2;

  bool is_log;

  template <typename Slice>
  V reduce(const Slice& slice, const Lanes<T>& /*lanes*/) const {
    return is_log ? slice.sum([](V /*j*/, V g, V /*y*/) { return g; })
                  : slice.sum([](V /*j*/, V g, V y) { return g * y; });
  }

  template <typename Slice>
  void write(const Slice& slice, const V& sum, const Lanes<T>& /*lanes*/) const {
    if (is_log) {
      slice.map([=](V /*j*/, V g, V y) { return g - fast_exp(y) * sum; });
    } else {
      slice.map([=](V /*j*/, V g, V y) { return y * (g - sum); });
    }
  }
};

}  // namespace

void softmax_backward(const Rows& rows, bool is_log) {
  dispatch_widening(rows.dtypes[0], rows.dtypes[1], [&]<typename narrow_t, typename wide_t>() {
    run_rows(is_log ? "log_softmax_backward" : "softmax_backward", rows,
             SoftmaxBackward<narrow_t, wide_t>{{}, {}, is_log});
  });
}

}  // namespace aten_ops::native::cpu::inline CPU_CAPABILITY
