#include "dispatch/Types.h"
#include "native/cuda/Kernels.h"
#include "native/cuda/rows/LaunchRows.cuh"

namespace aten_ops::native::cuda {
namespace {

template <typename T>
struct RowSum : RowOp<T, void>, MergeBySum<T> {
  T divisor;
  c10::ScalarType result_type;

  template <typename Slice, typename Team>
  __device__ T reduce(const Slice& slice, Team& team, const Row& /*row*/) const {
    return team.reduce(slice.sum([](int /*j*/, T x) { return x; }), Plus{});
  }

  __device__ void store(T sum, const Row& row) const {
    row.store_result(sum / divisor, result_type);
  }
};

}  // namespace

void row_sum(const Rows& rows, int64_t divisor) {
  dispatch_opmath(rows.dtypes[1], [&]<typename T>() {
    launch_rows("row_sum", rows, RowSum<T>{{}, {}, static_cast<T>(divisor), rows.dtypes[0]});
  });
}

}  // namespace aten_ops::native::cuda
