#include "dispatch/Types.h"
#include "native/MarginParameters.h"
#include "native/cuda/Kernels.h"
#include "native/cuda/rows/LaunchRows.cuh"

namespace aten_ops::native::cuda {
namespace {

// As it never returns, its callers need not save their registers.
[[noreturn]] __device__ __noinline__ void report_bad_target(int64_t target, int64_t classes) {
  printf("aten_ops::multi_margin_loss: expected target to be in [0, %lld), but got %lld\n",
         static_cast<long long>(classes), static_cast<long long>(target));
  CUDA_KERNEL_ASSERT_MSG(false, "aten_ops::multi_margin_loss: target is out of range");
  __trap();
  __builtin_unreachable();
}

template <typename scalar_t>
struct MultiMarginLoss : RowOp<scalar_t, void, 1, 1>, MergeBySum<Opmath<scalar_t>> {
  using T = Opmath<scalar_t>;

  MarginParameters<scalar_t> call;

  template <typename Slice, typename Team>
  __device__ T reduce(const Slice& slice, Team& team, const Row& row) const {
    const int64_t target = target_of(row);
    const T target_score = call.score(row, target);
    // No part is as long as INT32_MAX, so a target outside this one matches no j.
    const auto skipped = static_cast<int>(::min(static_cast<uint64_t>(target - slice.origin),
                                                uint64_t{std::numeric_limits<int32_t>::max()}));
    const T sum = slice.sum([&](int j, T score) {
      // The scores cancel first: a large common offset would swallow the margin.
      const T excess = (score - target_score) + call.margin;
      const T hinge = excess <= 0 || j == skipped ? T(0) : excess;
      return call.is_squared ? hinge * hinge : hinge;
    });
    return team.reduce(sum, Plus{});
  }

  __device__ void store(T sum, const Row& row) const { call.store_loss(row, target_of(row), sum); }

  __device__ int64_t target_of(const Row& row) const {
    const int64_t target = call.target(row);
    if (target < 0 || target >= call.classes) {
      report_bad_target(target, call.classes);
    }
    return target;
  }
};

}  // namespace

void multi_margin_loss(const Rows& rows, int64_t p, double margin, const at::TensorBase& weight) {
  dispatch_floating(rows.dtypes[1], [&]<typename scalar_t>() {
    launch_rows("multi_margin_loss", rows,
                MultiMarginLoss<scalar_t>{{}, {}, {rows, p, margin, weight}});
  });
}

}  // namespace aten_ops::native::cuda
