#pragma once

#include "native/combination/cuda/Run.cuh"
#include "native/cuda/Launch.cuh"
#include "native/cuda/device/Staging.cuh"

// How a warp of linear_combination moves its run. Each kind of Access has:
//
//   prefetch(count)              may ask L2 for the inputs from `Size` up to `count`
//   request(count)               starts to load the next `count` inputs, at most `Size`
//   await()                      after which the warp synchronises
//   input(j)                     this thread's values of the j-th of those
//   store(first, count, sums)    writes `count` outputs from `first` on, at most `Size`
namespace aten_ops::native::cuda {

struct SliceGrid {
  uint32_t positions;
  int64_t output_step;
  int64_t input_step;
  BatchLocator<2> locator;
};

// Packed and Strided: straight to and from registers.
template <typename scalar_t, Access Way, int Size>
class Slices {
  using Share = Run<scalar_t, Way>;
  using Packed = typename Share::Packed;

 public:
  __device__ Slices(const SliceGrid& grid, uint32_t start) : grid_(grid), start_(start) {
    // Threads past the end read the last position again.
    unrolled<Share::kPacks>([&](int pack) {
      const uint32_t position =
          ::min(start + Share::position(pack), grid.positions - Share::kWidth);
      sources_[pack] = Row{grid.locator.locate(position)}.operand<const scalar_t>(1);
    });
  }

  __device__ void prefetch(int count) const {
#pragma unroll 1
    for (int j = Size; Way == Access::Packed && j < count; ++j) {
      prefetch_to_l2(sources_[0] + j * grid_.input_step);
    }
  }

  __device__ void request(int count) {
    unrolled<Share::kPacks>([&](int pack) {
      unrolled<Size>(count, [&](int j) {
        inputs_[j].packs[pack] = Packed::load(sources_[pack]);
        sources_[pack] += grid_.input_step;
      });
    });
  }

  __device__ void await() const {}

  __device__ const Share& input(int j) const { return inputs_[j]; }

  template <typename Sums>
  __device__ void store(int64_t first, int count, const Sums& sums) const {
    unrolled<Share::kPacks>([&](int pack) {
      const uint32_t position = start_ + Share::position(pack);
      scalar_t* target =
          Row{grid_.locator.locate(position)}.operand<scalar_t>(0) + first * grid_.output_step;
      unrolled<Size>(position < grid_.positions ? count : 0, [&](int i) {
        Packed::generate([&](int k) { return sums[i][pack * Share::kWidth + k]; }).store(target);
        target += grid_.output_step;
      });
    });
  }

 private:
  const SliceGrid& grid_;
  uint32_t start_;
  std::array<const scalar_t*, Share::kPacks> sources_;
  std::array<Share, Size> inputs_;
};

// A row of shared memory holds a run at the misalignment that it has in global memory. So packs
// move between the two, and threads take single elements from the row.
template <typename scalar_t, int Size>
class Slices<scalar_t, Access::Shifted, Size> {
  using Share = Run<scalar_t, Access::Shifted>;
  static constexpr int kWidth = Share::kPositions;
  using Wide = Pack<scalar_t, kWidth>;
  using Single = Pack<scalar_t, 1>;

 public:
  __device__ Slices(const SliceGrid& grid, uint32_t start)
      : grid_(grid),
        first_{grid.locator.locate(start)},
        length_(::min(grid.positions - start, static_cast<uint32_t>(Share::kLength))),
        is_inner_(start > 0 && start + Share::kLength + kWidth <= grid.positions),
        next_(first_.operand<const scalar_t>(1)) {}

  __device__ void prefetch(int /*count*/) const {}  // measured to gain nothing here

  __device__ void request(int count) {
    requested_ = next_;
    __syncwarp();
    if (is_inner_) {
      // What the packs hold beyond the run belongs to the runs beside it.
      unrolled<Size>(count, [&](int j) {
        const auto* packs = reinterpret_cast<const Wide*>(next_ - misalignment<kWidth>(next_));
        copy(row(j) + lane(), packs + lane());
        if (lane() == 0) {
          copy(row(j) + kWarpSize, packs + kWarpSize);
        }
        next_ += grid_.input_step;
      });
      return;
    }
#pragma unroll 1
    for (int j = 0; j < count; ++j, next_ += grid_.input_step) {
      unrolled<kWidth>([&](int k) {
        Single::load(next_ + ::min(Share::position(k), length_ - 1))
            .store(elements(j, next_) + Share::position(k));
      });
    }
  }

  __device__ void await() const { wait_for_copies(); }

  __device__ Share input(int j) const {
    const scalar_t* values = elements(j, requested_ + j * grid_.input_step);
    Share share;
    unrolled<kWidth>([&](int k) { share.packs[k] = Single::load(values + Share::position(k)); });
    return share;
  }

  template <typename Sums>
  __device__ void store(int64_t first, int count, const Sums& sums) const {
    scalar_t* const first_target = first_.operand<scalar_t>(0) + first * grid_.output_step;
    __syncwarp();
    unrolled<Size>(count, [&](int i) {
      scalar_t* values = elements(i, first_target + i * grid_.output_step);
      unrolled<kWidth>([&](int k) {
        Single::generate([&](int /*only*/) {
          return sums[i][k];
        }).store(values + Share::position(k));
      });
    });
    __syncwarp();
    scalar_t* target = first_target;
    if (is_inner_) {
      // The row's first and last pack are shared with other runs. Between them, they hold a pack's
      // worth of this one's elements.
      unrolled<Size>(count, [&](int i) {
        const int shift = misalignment<kWidth>(target);
        const int pack = lane() + 1;
        if (pack < kWarpSize) {
          reinterpret_cast<Wide*>(target - shift)[pack] = row(i)[pack];
        }
        if (lane() < kWidth) {
          const int place = lane() < shift ? lane() + Share::kLength : lane();
          (target - shift)[place] = reinterpret_cast<const scalar_t*>(row(i))[place];
        }
        target += grid_.output_step;
      });
      return;
    }
#pragma unroll 1
    for (int i = 0; i < count; ++i, target += grid_.output_step) {
#pragma unroll 1
      for (int position = lane(); position < length_; position += kWarpSize) {
        target[position] = elements(i, target)[position];
      }
    }
  }

 private:
  static __device__ int lane() { return static_cast<int>(threadIdx.x) % kWarpSize; }

  // Through L1, where neighbouring warps meet in the sector that they share.
  static __device__ void copy(Wide* target, const Wide* source) {
    copy_async<L1::Keep>(shared_address(target), source);
  }

  static __device__ Wide* row(int index) {
    return own_shared<std::array<std::array<Wide, kWarpSize + 1>, Size>>()[index].data();
  }

  // The first element in a row, of the run that starts at `global`.
  static __device__ scalar_t* elements(int index, const scalar_t* global) {
    return reinterpret_cast<scalar_t*>(row(index)) + misalignment<kWidth>(global);
  }

  const SliceGrid& grid_;
  Row first_;
  int length_;
  bool is_inner_;
  const scalar_t* next_;
  const scalar_t* requested_ = nullptr;
};

}  // namespace aten_ops::native::cuda
