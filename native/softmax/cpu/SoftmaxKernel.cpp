#include "dispatch/Types.h"
#include "native/cpu/rows/ExpSum.h"
#include "native/cpu/rows/RunRows.h"
#include "native/softmax/cpu/Kernels.h"

namespace aten_ops::native::cpu::inline CPU_CAPABILITY {
namespace {

template <typename input_t, typename output_t>
struct Softmax : RowOp<input_t, output_t>, MergeExpSums<at::opmath_type<input_t>> {
  using T = at::opmath_type<input_t>;
  using V = Vec<T>;

  bool is_log;

  template <typename Slice>
  ExpSum<T> reduce(Slice& slice, const Lanes<T>& /*lanes*/) const {
    return is_log ? reduce_to_exp_sum<false>(slice) : reduce_to_exp_sum<true>(slice);
  }

  template <typename Slice>
  void write(const Slice& slice, const ExpSum<T>& total, const Lanes<T>& /*lanes*/) const {
    // A row of -inf has sum 0, and turns NaN by itself: as -inf + inf, or as 0 * inf.
    const V sum = V::blendv(kNaN<T>, total.sum, total.sum < V(kInfinity<T>));
    if (is_log) {
      slice.map([shift = total.shift, log_sum = sum.log()](V /*j*/, V x) {
        return (x - shift) - log_sum;
      });
    } else {
      write_exponentials(slice, total.shift, V(1) / sum);
    }
  }
};

}  // namespace

void softmax(const Rows& rows, bool is_log) {
  dispatch_widening(rows.dtypes[1], rows.dtypes[0], [&]<typename input_t, typename output_t>() {
    run_rows(is_log ? "log_softmax" : "softmax", rows, Softmax<input_t, output_t>{{}, {}, is_log});
  });
}

}  // namespace aten_ops::native::cpu::inline CPU_CAPABILITY
