#include "dispatch/Types.h"
#include "native/cuda/rows/LaunchRows.cuh"
#include "native/losses/cuda/Hinges.cuh"
#include "native/losses/cuda/Kernels.h"

namespace aten_ops::native::cuda {
namespace {

template <typename scalar_t>
struct MultiMarginLoss : RowOp<scalar_t, void, 1, 1>, MergeBySum<Opmath<scalar_t>> {
  using T = Opmath<scalar_t>;

  Margin<scalar_t> margin;
  T per_class = T(1) / static_cast<T>(margin.classes);

  template <typename Slice, typename Team>
  __device__ T reduce(const Slice& slice, Team& team, const Row& row) const {
    return team.reduce(Hinges<scalar_t>(margin, row, slice.origin).sum(slice), Plus{});
  }

  __device__ T term(T hinges, const Row& row) const {
    return hinges * per_class * margin.weight(row);
  }

  __device__ void store(T hinges, const Row& row) const {
    margin.store_loss(row, hinges / static_cast<T>(margin.classes) * margin.weight(row));
  }
};

}  // namespace

void multi_margin_loss(const Rows& rows, const MarginCall& call, AddParts add_parts) {
  dispatch_floating(rows.dtypes[kScores], [&]<typename scalar_t>() {
    launch_rows("multi_margin_loss", rows, MultiMarginLoss<scalar_t>{{}, {}, {rows, call}},
                add_parts);
  });
}

}  // namespace aten_ops::native::cuda
