#include "dispatch/Types.h"
#include "native/core/RowSum.h"
#include "native/cpu/Kernels.h"
#include "native/cpu/rows/RunRows.h"

namespace aten_ops::native::cpu::inline CPU_CAPABILITY {

void row_sum(const Rows& rows, int64_t divisor) {
  dispatch_opmath(rows.dtypes[1], [&]<typename T>() {
    run_rows("row_sum", rows, RowSum<Vec<T>>{{}, {}, static_cast<T>(divisor), rows.dtypes[0]});
  });
}

}  // namespace aten_ops::native::cpu::inline CPU_CAPABILITY
