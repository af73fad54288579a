#include "dispatch/Types.h"
#include "native/cuda/rows/LaunchRows.cuh"
#include "native/losses/Hinges.h"
#include "native/losses/cuda/Kernels.h"

namespace aten_ops::native::cuda {
namespace {

// The target's gradient is written like the others, and then replaced.
template <typename scalar_t>
struct MultiMarginLossBackward : MarginBackward<Opmath<scalar_t>, scalar_t> {
  using T = Opmath<scalar_t>;
  using State = typename MarginBackward<T, scalar_t>::State;

  Margin<StaticDtype<scalar_t>> margin;

  template <typename Slice, typename Team>
  __device__ State reduce(const Slice& slice, Team& team, const Row& row) const {
    const bool is_squared = margin.is_squared;
    const Hinges<T> hinges(margin, row, slice.origin);
    const T slope = margin.slope(row);
    const T derivatives = hinges.sum_of_derivatives(slice, is_squared);
    const T sum =
        margin.wants_weight_term() ? team.reduce(hinges.sum(slice, is_squared), Plus{}) : T(0);
    // Packed rows are written over their scores, and each member has just read the target's.
    team.fence();
    slice.map([&](int /*j*/, T score) { return hinges.derivative(score, is_squared) * slope; });
    team.fence();
    return {-team.reduce(derivatives, Plus{}) * slope, sum};
  }

  __device__ void store(const State& sums, const Row& row) const {
    margin.store_target_gradient(row, sums.target_gradient);
    if (margin.wants_weight_term()) {
      margin.store_weight_term(row, sums.hinges);
    }
  }
};

}  // namespace

void multi_margin_loss(const Rows& rows, const MarginCall& call, AddParts add_parts) {
  dispatch_floating(rows.dtypes[kScores], [&]<typename scalar_t>() {
    launch_rows("multi_margin_loss", rows,
                MultiMarginLoss<Opmath<scalar_t>, StaticDtype<scalar_t>>{{}, {}, {rows, call}},
                add_parts);
  });
}

void multi_margin_loss_backward(const Rows& rows, const MarginCall& call) {
  dispatch_floating(rows.dtypes[kScores], [&]<typename scalar_t>() {
    launch_rows("multi_margin_loss_backward", rows,
                MultiMarginLossBackward<scalar_t>{{}, {rows, call}});
  });
}

}  // namespace aten_ops::native::cuda
