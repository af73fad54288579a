#include "dispatch/Types.h"
#include "native/cpu/rows/RunRows.h"
#include "native/softmax/RowOps.h"
#include "native/softmax/cpu/Kernels.h"

namespace aten_ops::native::cpu::inline CPU_CAPABILITY {

void softmax(const Rows& rows, bool is_log) {
  dispatch_opmath(at::toOpMathType(rows.dtypes[1]), [&]<typename T>() {
    run_rows(is_log ? "log_softmax" : "softmax", rows, Softmax<Vec<T>, T, T>{{}, {}, is_log});
  });
}

void softmax_backward(const Rows& rows, bool is_log) {
  // One reduction along a row saves three transposes. That pays in float32, which needs no buffer
  // there, and whose lanes at::vec reduces in registers.
  const int64_t min_vectors_along = rows.dtypes[0] == c10::kFloat ? 1 : 2;
  dispatch_opmath(at::toOpMathType(rows.dtypes[1]), [&]<typename T>() {
    run_rows(is_log ? "log_softmax_backward" : "softmax_backward", rows,
             SoftmaxBackward<Vec<T>, T, T>{{}, {}, is_log}, min_vectors_along);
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
