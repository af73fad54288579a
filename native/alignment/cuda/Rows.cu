#include "dispatch/Types.h"
#include "native/alignment/RowOps.h"
#include "native/alignment/cuda/Kernels.h"
#include "native/cuda/rows/LaunchRows.cuh"

namespace aten_ops::native::cuda {
namespace {

template <template <typename, typename> class Op>
void launch_on_nodes(const char* name, const Rows& rows, const alignment::LossCall& call) {
  dispatch_floating(rows.dtypes[1], [&]<typename scalar_t>() {
    launch_rows(name, rows, Op<at::opmath_type<scalar_t>, StaticDtype<scalar_t>>(rows, call));
  });
}

}  // namespace

void measure_nodes(const Rows& rows, const alignment::LossCall& call) {
  launch_on_nodes<alignment::MeasureNodes>("measure_nodes", rows, call);
}

void node_gradient(const Rows& rows, const alignment::LossCall& call) {
  launch_on_nodes<alignment::NodeGradient>("node_gradient", rows, call);
}

}  // namespace aten_ops::native::cuda
