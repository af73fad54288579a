#include "native/losses/MeasureLogits.h"
#include "native/losses/cuda/Kernels.h"
#include "native/losses/cuda/LaunchLogits.cuh"

namespace aten_ops::native::cuda {

void measure_logits(const Rows& rows, const LogitsCall& call) {
  launch_on_logits<MeasureLogits>("measure_logits", "bulky_measure_logits", rows, call);
}

void total_loss(const Rows& rows, void* count, bool is_mean) {
  dispatch_opmath(rows.dtypes[1], [&]<typename T>() {
    launch_rows("total_loss", rows, TotalLoss<T>{{}, {}, static_cast<T*>(count), is_mean});
  });
}

}  // namespace aten_ops::native::cuda
