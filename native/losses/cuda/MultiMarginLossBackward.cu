#include "dispatch/Types.h"
#include "native/cuda/rows/LaunchRows.cuh"
#include "native/losses/cuda/Hinges.cuh"
#include "native/losses/cuda/Kernels.h"

namespace aten_ops::native::cuda {
namespace {

// Only the target's gradient needs the whole row. It is written like the others, and then replaced.
template <typename scalar_t>
struct MultiMarginLossBackward : RowOp<scalar_t, scalar_t, 1, 3> {
  static constexpr bool kWritesLate = false;
  using T = Opmath<scalar_t>;
  using State = MarginSums<T>;

  Margin<scalar_t> margin;

  template <typename Slice, typename Team>
  __device__ State reduce(const Slice& slice, Team& team, const Row& row) const {
    const Hinges<scalar_t> hinges(margin, row, slice.origin);
    const T slope = margin.slope(row);
    const T derivatives = hinges.sum_of_derivatives(slice);
    const T sum = margin.wants_weight_term() ? team.reduce(hinges.sum(slice), Plus{}) : T(0);
    // Packed rows are written over their scores, and each member has just read the target's.
    team.fence();
    slice.map([&](int /*j*/, T score) { return hinges.derivative(score) * slope; });
    team.fence();
    return {-team.reduce(derivatives, Plus{}) * slope, sum};
  }

  template <typename Parts, typename Team>
  static __device__ State merge(const Parts& parts, Team& team) {
    return {team.reduce(parts.sum([](const State& part) { return part.target_gradient; }), Plus{}),
            team.reduce(parts.sum([](const State& part) { return part.hinges; }), Plus{})};
  }

  __device__ void store(const State& sums, const Row& row) const {
    margin.store_target_gradient(row, sums.target_gradient);
    if (margin.wants_weight_term()) {
      margin.store_weight_term(row, sums.hinges);
    }
  }
};

}  // namespace

void multi_margin_loss_backward(const Rows& rows, const MarginCall& call) {
  dispatch_floating(rows.dtypes[kScores], [&]<typename scalar_t>() {
    launch_rows("multi_margin_loss_backward", rows,
                MultiMarginLossBackward<scalar_t>{{}, {rows, call}});
  });
}

}  // namespace aten_ops::native::cuda
