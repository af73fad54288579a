#include "dispatch/Types.h"
#include "native/cuda/rows/LaunchRows.cuh"
#include "native/softmax/RowOps.h"
#include "native/softmax/cuda/Kernels.h"

namespace aten_ops::native::cuda {

void softmax(const Rows& rows, bool is_log) {
  dispatch_widening(rows.dtypes[1], rows.dtypes[0], [&]<typename input_t, typename output_t>() {
    dispatch_flag(is_log, [&]<bool IsLog>() {
      launch_rows(IsLog ? "log_softmax" : "softmax", rows,
                  Softmax<Opmath<input_t>, input_t, output_t, IsLog>{});
    });
  });
}

void logsumexp(const Rows& rows) {
  dispatch_floating(rows.dtypes[1], [&]<typename scalar_t>() {
    launch_rows("logsumexp", rows,
                LogSumExp<Opmath<scalar_t>, StaticDtype<scalar_t>>{{}, {}, rows.dtypes[1]});
  });
}

void logsumexp_backward(const Rows& rows) {
  dispatch_floating(rows.dtypes[1], [&]<typename scalar_t>() {
    launch_rows("logsumexp_backward", rows,
                LogSumExpBackward<Opmath<scalar_t>, StaticDtype<scalar_t>>{{}, {}, rows.dtypes[1]});
  });
}

}  // namespace aten_ops::native::cuda
