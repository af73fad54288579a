#include <c10/cuda/CUDAGuard.h>

#include "dispatch/Types.h"
#include "native/cuda/LineTeam.cuh"
#include "native/cuda/device/Overlap.cuh"
#include "native/cuda/device/Pack.cuh"
#include "native/losses/cuda/Kernels.h"
#include "native/losses/linear/Stages.h"

namespace aten_ops::native::cuda {
namespace {

// A lane's pairs of logits of its warp's tile. See linear/Tiles.h.
template <typename T>
class LaneSlice {
 public:
  using Value = T;

  __device__ void load(const T* logits, int64_t count) {
    if (count >= kTileClasses) {
      for_each([&](int i) { given_[i] = Pack<T, 2>::load(logits + column(i - i % 2))[i % 2]; });
    } else {
      for_each([&](int i) { given_[i] = column(i) < count ? logits[column(i)] : T(0); });
    }
    values_ = given_;
  }

  template <typename scalar_t>
  __device__ void store(scalar_t* weights) const {
#pragma unroll
    for (int i = 0; i < kCount; i += 2) {
      Pack<scalar_t, 2>::generate([&](int j) { return values_[i + j]; }).store(weights + column(i));
    }
  }

  template <typename Body>
  static __device__ void for_each(const Body& body) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      body(i);
    }
  }

  __device__ T& operator[](int i) { return values_[i]; }
  static __device__ int column(int i) {
    return (i / 2 * kWarpSize + static_cast<int>(threadIdx.x) % kWarpSize) * 2 + i % 2;
  }
  static __device__ T look_up(const T* table, int i) { return table[column(i)]; }
  static __device__ bool any(bool flag) { return flag; }
  static __device__ bool is_leader() { return column(0) == 0; }

  template <typename Combine>
  static __device__ T reduce(T value, const Combine& combine) {
    return WarpTeam{kWarpSize}.reduce(value, combine);
  }

  __device__ T slope(const Softcap<T>& softcap, const T* bias, int i) const {
    return softcap.slope(bias == nullptr ? given_[i] : given_[i] + look_up(bias, i));
  }

 private:
  static constexpr int kCount = kTileClasses / kWarpSize;

  std::array<T, kCount> values_;
  std::array<T, kCount> given_;
};

template <typename scalar_t>
__global__ void __launch_bounds__(kMaxLineThreads)
    given_tiles_kernel(const __grid_constant__ GivenTiles<scalar_t> tiles, int64_t lines) {
  const int64_t line = LineTeam(kWarpSize).line();
  overlap_with_neighbours();
  if (line < lines) {
    LaneSlice<Opmath<scalar_t>> slice;
    tiles(slice, line);
  }
}

template <typename scalar_t, typename Work>
__global__ void __launch_bounds__(kMaxLineThreads)
    token_stage_kernel(const __grid_constant__ TokenStages<scalar_t> stages,
                       const __grid_constant__ Work work, int64_t tokens, int team_size) {
  LineTeam team(team_size);
  overlap_with_neighbours();
  if (team.line() < tokens) {
    stages.run(work, team, team.line());
  }
}

}  // namespace

bool can_fuse(c10::Device device) {
  const c10::cuda::CUDAGuard guard(device);
  return stream_limits(device).has_warpgroups();
}

void given_tiles(const LinearCall& call, const TileWork& work) {
  const c10::cuda::CUDAGuard guard(call.device);
  dispatch_floating(call.dtype, [&]<typename scalar_t>() {
    const GivenTiles<scalar_t> tiles(call, work);
    const int64_t lines = call.tokens * tiles.across();
    launch(given_tiles_kernel<scalar_t>, call.device,
           LineTeam::shape(lines, kWarpSize, kMaxLineThreads), tiles, lines);
  });
}

void linear_stage(const LinearCall& call, const LinearStage& stage) {
  constexpr int64_t kNumbersPerThread = 8;
  const c10::cuda::CUDAGuard guard(call.device);
  const auto size = static_cast<int>(std::min<int64_t>(
      ceil_power_of_two(ceil_div(stage.width, kNumbersPerThread)), kMaxLineThreads));
  dispatch_floating(call.dtype, [&]<typename scalar_t>() {
    const auto run = [&]<typename Work>(const Work& work) {
      launch(token_stage_kernel<scalar_t, Work>, call.device,
             LineTeam::shape(call.tokens, size, kMaxLineThreads), TokenStages<scalar_t>(call), work,
             call.tokens, size);
    };
    std::visit(run, stage.work);
  });
}

}  // namespace aten_ops::native::cuda
