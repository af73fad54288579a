#include "dispatch/Types.h"
#include "native/cuda/rows/LaunchRows.cuh"
#include "native/softmax/SoftmaxBackward.h"
#include "native/softmax/cuda/Kernels.h"

namespace aten_ops::native::cuda {

void softmax_backward(const Rows& rows, bool is_log) {
  dispatch_widening(rows.dtypes[0], rows.dtypes[1], [&]<typename narrow_t, typename wide_t>() {
    dispatch_flag(is_log, [&]<bool IsLog>() {
      launch_rows(IsLog ? "log_softmax_backward" : "softmax_backward", rows,
                  SoftmaxBackward<Opmath<wide_t>, narrow_t, wide_t, IsLog>(rows.dtypes[2]));
    });
  });
}

}  // namespace aten_ops::native::cuda
