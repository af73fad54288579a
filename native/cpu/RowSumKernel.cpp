#include "dispatch/Types.h"
#include "native/cpu/Kernels.h"
#include "native/cpu/rows/RunRows.h"

namespace aten_ops::native::cpu::inline CPU_CAPABILITY {
namespace {

template <typename T>
struct RowSum : RowOp<T, void>, MergeBySum<T> {
  T divisor;
  c10::ScalarType result_type;

  template <typename Slice>
  Vec<T> reduce(const Slice& slice, const Lanes<T>& /*lanes*/) const {
    return slice.sum([](Vec<T> /*j*/, Vec<T> x) { return x; });
  }

  void store(const Vec<T>& sums, const Lanes<T>& lanes) const {
    lanes.scatter(sums,
                  [&](const Row& row, T sum) { row.store_result(sum / divisor, result_type); });
  }
};

}  // namespace

void row_sum(const Rows& rows, int64_t divisor) {
  dispatch_opmath(rows.dtypes[1], [&]<typename T>() {
    run_rows("row_sum", rows, RowSum<T>{{}, {}, static_cast<T>(divisor), rows.dtypes[0]});
  });
}

}  // namespace aten_ops::native::cpu::inline CPU_CAPABILITY
