#include "dispatch/Types.h"
#include "native/alignment/RowOps.h"
#include "native/alignment/cpu/Kernels.h"
#include "native/cpu/rows/RunRows.h"

namespace aten_ops::native::cpu::inline CPU_CAPABILITY {
namespace {

template <template <typename, typename> class Op>
void run_on_nodes(const char* name, const Rows& rows, const alignment::LossCall& call) {
  dispatch_opmath(at::toOpMathType(rows.dtypes[1]), [&]<typename T>() {
    run_rows(name, rows, Op<Vec<T>, DynamicDtype<T>>(rows, call));
  });
}

}  // namespace

void measure_nodes(const Rows& rows, const alignment::LossCall& call) {
  run_on_nodes<alignment::MeasureNodes>("measure_nodes", rows, call);
}

void node_gradient(const Rows& rows, const alignment::LossCall& call) {
  run_on_nodes<alignment::NodeGradient>("node_gradient", rows, call);
}

}  // namespace aten_ops::native::cpu::inline CPU_CAPABILITY
