#include "dispatch/Types.h"
#include "native/cpu/rows/RunRows.h"
#include "native/losses/LogitGradient.h"
#include "native/losses/MeasureLogits.h"
#include "native/losses/cpu/Kernels.h"

namespace aten_ops::native::cpu::inline CPU_CAPABILITY {
namespace {

template <template <typename, typename, bool, int> class Op>
void run_on_logits(const char* name, const char* bulky_name, const Rows& rows,
                   const LogitsCall& call) {
  dispatch_opmath(at::toOpMathType(rows.dtypes[kLogits]), [&]<typename T>() {
    const Logits<DynamicDtype<T>> logits(rows, call);
    if (logits.has_probabilities) {
      run_rows(bulky_name, rows, Op<Vec<T>, DynamicDtype<T>, true, 2>(logits));
    } else if (logits.is_bulky()) {
      run_rows(bulky_name, rows, Op<Vec<T>, DynamicDtype<T>, true, 1>(logits));
    } else {
      run_rows(name, rows, Op<Vec<T>, DynamicDtype<T>, false, 1>(logits));
    }
  });
}

}  // namespace

void measure_logits(const Rows& rows, const LogitsCall& call) {
  run_on_logits<MeasureLogits>("measure_logits", "bulky_measure_logits", rows, call);
}

void logit_gradient(const Rows& rows, const LogitsCall& call) {
  run_on_logits<LogitGradient>("logit_gradient", "bulky_logit_gradient", rows, call);
}

void total_loss(const Rows& rows, void* count, bool is_mean) {
  dispatch_opmath(rows.dtypes[1], [&]<typename T>() {
    run_rows("total_loss", rows, TotalLoss<Vec<T>>{{}, {}, static_cast<T*>(count), is_mean});
  });
}

}  // namespace aten_ops::native::cpu::inline CPU_CAPABILITY
