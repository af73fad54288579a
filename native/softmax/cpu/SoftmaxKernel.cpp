#include "dispatch/Types.h"
#include "native/cpu/rows/RunRows.h"
#include "native/softmax/RowOps.h"
#include "native/softmax/SoftmaxBackward.h"
#include "native/softmax/cpu/Kernels.h"
#include "native/softmax/cpu/LeanBackward.h"

namespace aten_ops::native::cpu::inline CPU_CAPABILITY {

void softmax(const Rows& rows, bool is_log) {
  dispatch_opmath(at::toOpMathType(rows.dtypes[1]), [&]<typename T>() {
    dispatch_flag(is_log, [&]<bool IsLog>() {
      // Along a row, its logarithm takes a whole vector.
      run_rows(IsLog ? "log_softmax" : "softmax", rows, Softmax<Vec<T>, T, T, IsLog>{},
               /*min_vectors_along=*/IsLog ? 4 : 2);
    });
  });
}

void softmax_backward(const Rows& rows, bool is_log) {
  if (is_log ? run_lean_backward<true>(rows) : run_lean_backward<false>(rows)) {
    return;
  }
  dispatch_opmath(at::toOpMathType(rows.dtypes[1]), [&]<typename T>() {
    dispatch_flag(is_log, [&]<bool IsLog>() {
      // One reduction along a row saves three transposes.
      run_rows(IsLog ? "log_softmax_backward" : "softmax_backward", rows,
               SoftmaxBackward<Vec<T>, T, T, IsLog>(rows.dtypes[2]), /*min_vectors_along=*/1);
    });
  });
}

void logsumexp(const Rows& rows) {
  dispatch_opmath(at::toOpMathType(rows.dtypes[1]), [&]<typename T>() {
    run_rows("logsumexp", rows, LogSumExp<Vec<T>, DynamicDtype<T>>{{}, {}, rows.dtypes[1]});
  });
}

void logsumexp_backward(const Rows& rows) {
  dispatch_opmath(at::toOpMathType(rows.dtypes[1]), [&]<typename T>() {
    run_rows("logsumexp_backward", rows,
             LogSumExpBackward<Vec<T>, DynamicDtype<T>>{{}, {}, rows.dtypes[1]});
  });
}

}  // namespace aten_ops::native::cpu::inline CPU_CAPABILITY
