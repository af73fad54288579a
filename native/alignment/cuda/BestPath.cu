#include <c10/cuda/CUDAGuard.h>

#include "dispatch/Types.h"
#include "native/alignment/BestPath.h"
#include "native/alignment/cuda/Kernels.h"
#include "native/alignment/cuda/Sweep.cuh"
#include "native/core/IntMath.h"
#include "native/cuda/Workspace.h"

namespace aten_ops::native::cuda {
namespace {

// A call, with the states that start each period of each sequence.
template <typename T>
struct Paths {
  using States = std::array<alignment::PathScore<T>, 2>;

  alignment::PathCall call;
  int period;
  int64_t periods;
  States* states;
  uint8_t* choices;  // by sequence, step and cell; may be null
  int* is_possible;  // by sequence, if it has paths

  __device__ uint8_t* choices_of(int64_t b, int step) const {
    return choices + (b * call.all.frames + step) * call.all.most_cells;
  }
};

// See Sweep.cuh.
template <typename scalar_t>
class PathTrack {
  using T = at::opmath_type<scalar_t>;
  using States = typename Paths<T>::States;

 public:
  using Topology = alignment::Ctc;
  using Value = alignment::PathScore<T>;

  bool skips = false;

  __device__ PathTrack(const Paths<T>& paths, int64_t b, const alignment::Lattice& lattice,
                       int cell, int begin)
      : lattice_(lattice), cell_(cell), period_(paths.period) {
    const alignment::Lattices& all = paths.call.all;
    const auto* const scores =
        static_cast<const scalar_t*>(all.scores.data) + all.scores.nodes(b, begin);
    label_ = blank_ = scores + all.blank * all.scores.step;
    stride_ = all.scores.nodes.frame;
    pitch_ = all.most_cells;
    states_ = paths.states + b * paths.periods * pitch_;
    if (0 <= cell && cell <= lattice.labels) {
      label_ = scores + all.labels_of(lattice)[cell] * all.scores.step;
      skips = all.skips(lattice, cell);
      steps_ = {cell, lattice.slack() + (cell < lattice.labels ? 1 : 0)};
    }
  }

  // The last cell has the blank for its label, and passes it to no live cell.
  __device__ alignment::Moves<scalar_t> fetch(int step) {
    alignment::Moves<scalar_t> moves{-kInfinity<float>, -kInfinity<float>};
    if (steps_.contains(step)) {
      moves = {*blank_, *label_};
    }
    blank_ += stride_;
    label_ += stride_;
    return moves;
  }

  __device__ alignment::Moves<T> decode(const alignment::Moves<scalar_t>& moves) const {
    return {alignment::path_move<T>(moves.blank), alignment::path_move<T>(moves.label)};
  }

  __device__ States kept(int boundary) const { return slot(boundary); }

 protected:
  __device__ States& slot(int boundary) const {
    return states_[int64_t{boundary >> (__ffs(period_) - 1)} * pitch_ + cell_];
  }

  alignment::Lattice lattice_;
  int cell_;
  int period_;
  int pitch_;

 private:
  Interval steps_{};
  const scalar_t* blank_;
  const scalar_t* label_;
  int64_t stride_;
  States* states_;
};

// The first pass keeps the start of each period, and perhaps all choices. It looks for NaN and
// +inf.
template <typename scalar_t>
struct KeepingTrack : PathTrack<scalar_t> {
  using T = at::opmath_type<scalar_t>;

  bool is_own;
  int* has_nan;
  int* is_possible;
  uint8_t* choice;  // of the next step, or null

  __device__ auto decode(const alignment::Moves<scalar_t>& fetched) const {
    const alignment::Moves<T> moves = PathTrack<scalar_t>::decode(fetched);
    if (!(moves.blank + moves.label < kInfinity<T>)) {
      *has_nan = 1;
    }
    return moves;
  }

  __device__ void see(int /*step*/, const auto& taken, const auto& passed) {
    if (choice != nullptr) {
      *choice = choices_of(taken, passed, this->skips);
      choice += this->pitch_;
    }
  }

  __device__ void finish(int boundary, const typename Paths<T>::States& states) const {
    if (boundary == this->lattice_.steps && is_own && this->cell_ == this->lattice_.labels) {
      *is_possible = states[0].high > -kInfinity<T> ? 1 : 0;
    }
  }

  __device__ void keep(int boundary, const typename Paths<T>::States& states) const {
    // The compiler knows the first test, which any period passes.
    if (boundary % 4 == 0 && (boundary & (this->period_ - 1)) == 0 && is_own &&
        this->lattice_.is_live(boundary, this->cell_)) {
      this->slot(boundary) = states;
    }
  }
};

// The second notes the choices in a window.
template <typename scalar_t>
struct ChoosingTrack : PathTrack<scalar_t> {
  alignment::Window window;
  uint8_t* choices;

  __device__ void see(int step, const auto& taken, const auto& passed) const {
    if (static_cast<int>(threadIdx.x) < window.cells()) {
      choices[window.place(step, this->cell_)] = choices_of(taken, passed, this->skips);
    }
  }

  __device__ void keep(int /*boundary*/, const auto& /*states*/) const {}
};

template <typename scalar_t>
__global__ void __launch_bounds__(alignment::kMaxSweepThreads)
    path_sweep_kernel(const SweepLaunch sweeps, const Paths<at::opmath_type<scalar_t>> paths) {
  overlap_with_neighbours();
  alignment::Lattice* const source = paths.call.all.each + sweeps.track();
  const alignment::Lattice lattice = *source;
  sweeps.run(lattice, [&](int cell, bool is_own) {
    return KeepingTrack<scalar_t>{{paths, sweeps.track(), lattice, cell, sweeps.begin},
                                  is_own,
                                  &source->is_unusual,
                                  paths.is_possible + sweeps.track(),
                                  paths.choices != nullptr && is_own && cell <= lattice.labels
                                      ? paths.choices_of(sweeps.track(), sweeps.begin) + cell
                                      : nullptr};
  });
}

// A block takes a sequence.
template <typename scalar_t, typename T = at::opmath_type<scalar_t>>
__global__ void __launch_bounds__(alignment::kMaxPeriod + kWarpSize)
    retrace_kernel(const Paths<T> paths) {
  __shared__ unsigned path[alignment::kMaxPeriod];
  overlap_with_neighbours();
  const alignment::Lattice lattice = paths.call.all.each[blockIdx.x];
  const alignment::PathWriter<scalar_t> writer{paths.call, blockIdx.x, lattice};
  const int rank = static_cast<int>(threadIdx.x);
  const int threads = static_cast<int>(blockDim.x);
  const bool is_found =
      lattice.has_paths() && lattice.is_unusual == 0 && paths.is_possible[blockIdx.x] != 0;
  uint8_t* const choices =
      dynamic_shared_memory<uint8_t>() + sweep_bytes<alignment::PathScore<T>>(threads);
  // They wait in the place of their labels, whose loads would hold up each period.
  int64_t* const states = paths.call.labels + int64_t{blockIdx.x} * paths.call.all.frames;
  auto state = 2 * static_cast<unsigned>(lattice.labels);
  for (int index = (lattice.steps + paths.period - 1) / paths.period - 1; is_found && index >= 0;
       --index) {
    const alignment::Window window(index, paths.period, lattice, state);
    const int cell = window.first_cell + rank;
    if (paths.choices == nullptr) {
      ChoosingTrack<scalar_t> track{
          {paths, blockIdx.x, lattice, cell, window.begin}, window, choices};
      auto scores = states_at(track, lattice, window.begin, cell);
      sweep(track, scores, window.begin, window.end, threads);
    } else if (rank < window.cells()) {
      // Only those of live cells can lie on the path. Loads come first, as the compiler cannot tell
      // that no store changes what they read.
      constexpr int kLoads = 32;
      const int end = cell < 0 ? 0 : ::min(window.end, cell + lattice.slack());
      int step = ::max(window.begin, cell - 1);
      const uint8_t* source = paths.choices_of(blockIdx.x, step) + cell;
      for (uint8_t* target = choices + window.place(step, cell); step < end; step += kLoads) {
        std::array<uint8_t, kLoads> loaded;
#pragma unroll
        for (int i = 0; i < kLoads; ++i, source += paths.call.all.most_cells) {
          loaded[i] = i < end - step ? *source : 0;
        }
#pragma unroll
        for (int i = 0; i < kLoads; ++i, target += window.cells()) {
          if (i < end - step) {
            *target = loaded[i];
          }
        }
      }
    }
    __syncthreads();
    if (rank == 0) {
      window.trace(choices, state,
                   [&](int step, unsigned each) { path[step - window.begin] = each; });
    }
    __syncthreads();
    if (window.begin + rank < window.end) {
      states[window.begin + rank] = path[rank];
    }
    state = path[0];
  }
  __syncthreads();
  for (int t = rank; is_found && t < lattice.steps; t += threads) {
    writer.write_state(t, static_cast<unsigned>(states[t]));
  }
  for (int t = (is_found ? lattice.frames : 0) + rank; t < paths.call.all.frames; t += threads) {
    writer.write_none(t, lattice.is_unusual != 0);
  }
}

}  // namespace

void best_paths(const alignment::PathCall& call) {
  const alignment::Lattices& all = call.all;
  const c10::cuda::CUDAGuard guard(all.device);
  const alignment::SweepProblem problem{true, all.count, all.frames, all.most_cells, true};
  const alignment::SweepPlan plan = choose_sweep_plan("forced_align", problem);
  const int64_t periods = all.frames / plan.period + 1;
  dispatch_floating(all.scores.dtype, [&]<typename scalar_t>() {
    using Batch = Paths<at::opmath_type<scalar_t>>;
    const Workspace<typename Batch::States> states(all.count * periods * all.most_cells);
    const Workspace<uint8_t> choices(plan.keeps_choices ? all.count * all.frames * all.most_cells
                                                        : 0);
    const Workspace<int> is_possible(all.count);
    const Batch paths{call, plan.period, periods, states.get(), choices.get(), is_possible.get()};
    using Score = alignment::PathScore<at::opmath_type<scalar_t>>;
    const auto threads = static_cast<int>(round_up(plan.period + 1, kWarpSize));
    launch_sweeps<Score>(path_sweep_kernel<scalar_t>, all.device, problem, plan, paths);
    launch(retrace_kernel<scalar_t>, all.device,
           {.blocks = all.count,
            .threads = threads,
            .shared_bytes = sweep_bytes<Score>(threads) + plan.period * (plan.period + 1),
            .overlaps_previous = true},
           paths);
  });
}

}  // namespace aten_ops::native::cuda
