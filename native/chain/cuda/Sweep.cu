#include <c10/cuda/CUDAGuard.h>

#include "dispatch/Types.h"
#include "native/chain/ChainPlan.h"
#include "native/chain/Work.h"
#include "native/chain/cuda/Kernels.h"
#include "native/cuda/LineTeam.cuh"
#include "native/cuda/device/Overlap.cuh"
#include "native/cuda/device/Staging.cuh"

// A team runs a whole sweep, with a thread for each state. The threads publish their messages in
// shared memory, and each then multiplies all of them by its own column of the table.
namespace aten_ops::native::cuda {
namespace {

using namespace chain;

static_assert(kMaxResidentStates <= kMaxLineThreads);
constexpr int kMaxRegisterStates = 64;

// The transitions into a thread's state. With `Width`, the team's size, they are in registers.
template <typename S, int Width>
class OwnColumn {
 public:
  using T = typename S::Value;
  using Factor = typename T::Factor;

  __device__ void load(const Tables<S>& table, int state) {
    table_ = table;
    column_ = table.scaling.column(state);
#pragma unroll
    for (int i = 0; i < Width; ++i) {
      factors_[i] = i < table.states ? table.factor(i, state) : T::zero().factor(0);
    }
  }

  // `factors` are the messages `previous` over 2^shift.
  __device__ T advance(const Factor* factors, const T* previous, double shift, const T& emission,
                       int state) const {
    return S::advance(table_, column_, state, multiply(factors, state), shift, previous, emission);
  }

 private:
  __device__ typename T::Sum multiply(const Factor* factors, int state) const {
    if constexpr (Width == 0) {
      return table_.column_sum([&](int i) { return factors[i]; }, state);
    } else {
      return multiply_range<0, Width>(reinterpret_cast<const double2*>(factors));
    }
  }

  // Short running sums that are independent keep the pipeline full.
  template <int First, int Count>
  __device__ typename T::Sum multiply_range(const double2* pairs) const {
    if constexpr (Count > 8) {
      const typename T::Sum low = multiply_range<First, Count / 2>(pairs);
      return low + multiply_range<First + Count / 2, Count / 2>(pairs);
    } else {
      typename T::Sum sum;
#pragma unroll
      for (int i = First; i < First + Count; i += 2) {
        const double2 pair = pairs[i / 2];
        const typename T::Sum even = T::term({{pair.x}}, factors_[i]);
        sum = (i == First ? even : sum + even) + T::term({{pair.y}}, factors_[i + 1]);
      }
      return sum;
    }
  }

  Tables<S> table_;
  decltype(table_.scaling.column(0)) column_;
  std::array<Factor, std::max(Width, 1)> factors_;
};

template <typename S, int Width>
__global__ void __launch_bounds__(Width == 0 ? kMaxResidentStates : kMaxRegisterStates)
    sweep_kernel(const Sweeps<S> sweeps, int given_size) {
  using T = typename S::Value;
  using Factor = typename T::Factor;
  constexpr int kStepsAhead = 8;
  overlap_with_neighbours();
  const int size = Width == 0 ? given_size : Width;
  LineTeam team(size);
  if (team.line() >= sweeps.count()) {
    return;
  }
  const Sweep<S> sweep = sweeps.at(team.line());
  if (sweep.is_empty()) {
    return;
  }
  const Track<S>& track = sweep.track;
  // Spare threads follow state 0, but their messages are zero.
  const bool is_state = team.rank() < sweeps.tracks.chains.states;
  const int state = is_state ? team.rank() : 0;
  const bool stores = is_state && sweep.fills_track();

  T message = is_state ? sweep.initial(state) : T::zero();
  if (stores && sweep.opens_track) {
    track.messages(sweep.first).set(state, message);
  }
  OwnColumn<S, Width> column;
  typename T::Words upcoming{};
  if (sweep.first + 1 < sweep.end) {
    column.load(track.table(sweep.first + 1), state);
    upcoming = track.emissions(sweep.first + 1).fetch(state);
  }

  // Two buffers in turn let one barrier serve a step.
  auto* const all_factors = dynamic_shared_memory<Factor>();
  auto* const all_messages = reinterpret_cast<T*>(all_factors + 2 * blockDim.x);
  for (int64_t position = sweep.first + 1; position < sweep.end; ++position) {
    const unsigned buffer = (position % 2 == 0 ? 0 : blockDim.x) + (threadIdx.x - team.rank());
    const T emission = T::decode(upcoming, track.first_emissions.is_packed);
    const bool has_next = position + 1 < sweep.end;
    if (has_next) {
      upcoming = track.emissions(position + 1).fetch(state);
    }
    if (position + kStepsAhead < sweep.end) {
      prefetch_to_l2(track.emissions(position + kStepsAhead).data + state);
    }

    const double shift = S::share(team, message, all_messages + buffer + team.rank());
    all_factors[buffer + team.rank()] = message.factor(shift);
    team.sync();

    message = column.advance(all_factors + buffer, all_messages + buffer, shift,
                             is_state ? emission : T::zero(), state);
    if (has_next && !track.has_one_table) {
      column.load(track.table(position + 1), state);
    }
    if (stores) {
      track.messages(position).set(state, message);
    }
  }
  if (is_state && !sweep.fills_track()) {
    sweep.result.set(state, message);
  }
}

template <typename S>
void launch_sweeps(c10::Device device, const Sweeps<S>& sweeps) {
  using T = typename S::Value;
  const int64_t states = sweeps.tracks.chains.states;
  TORCH_INTERNAL_ASSERT(states <= kMaxResidentStates);
  const auto size = static_cast<int>(ceil_power_of_two(std::max<int64_t>(states, 4)));
  // A sweep waits on each of its own instructions, so few sweeps spread out as far as they can.
  LaunchShape shape = LineTeam::shape(sweeps.count(), size, kWarpSize);
  // Blocks that start early crowd onto the multiprocessors that are free first.
  shape.overlaps_previous = false;
  shape.shared_bytes = 2 * shape.threads * static_cast<int>(sizeof(typename T::Factor) + sizeof(T));
  const auto run = [&]<int Width>() {
    launch(sweep_kernel<S, Width>, device, shape, sweeps, size);
  };
  if constexpr (T::kOrder == 0) {
    dispatch_width<0, 4, 8, 16, 32, kMaxRegisterStates>(size <= kMaxRegisterStates ? size : 0, run);
  } else {
    run.template operator()<0>();
  }
}

}  // namespace

void chain_sweep(c10::Device device, const AnySweeps& sweeps) {
  const c10::cuda::CUDAGuard guard(device);
  std::visit([&](const auto& each) { launch_sweeps(device, each); }, sweeps.value);
}

}  // namespace aten_ops::native::cuda
