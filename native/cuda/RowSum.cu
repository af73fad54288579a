#include "dispatch/Types.h"
#include "native/core/RowSum.h"
#include "native/cuda/Kernels.h"
#include "native/cuda/rows/LaunchRows.cuh"

namespace aten_ops::native::cuda {

void row_sum(const Rows& rows, int64_t divisor) {
  dispatch_opmath(rows.dtypes[1], [&]<typename T>() {
    launch_rows("row_sum", rows, RowSum<T>{{}, {}, static_cast<T>(divisor), rows.dtypes[0]});
  });
}

}  // namespace aten_ops::native::cuda
