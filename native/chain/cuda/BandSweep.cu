#include <c10/cuda/CUDAGuard.h>

#include "native/chain/ChainPlan.h"
#include "native/chain/Work.h"
#include "native/chain/cuda/Kernels.h"
#include "native/cuda/Launch.cuh"
#include "native/cuda/device/Overlap.cuh"

// A block runs some positions of a tile of a track. A thread has a state, with the weights of its
// arcs in registers, and the messages meet in shared memory. The block repeats the states of other
// tiles on which its own depend, so no block waits for another.
namespace aten_ops::native::cuda {
namespace {

template <typename T, int Bands>
__global__ void __launch_bounds__(chain::kBandThreads)
    band_sweep_kernel(const chain::DirectSteps<T, chain::BandArcs<T>> steps) {
  struct alignas(16) Slot {
    T value;
  };
  // Emissions are loaded this many steps before their use, which outlasts a miss in L2.
  constexpr int kAhead = 4;
  __shared__ Slot slots[2][chain::kBandThreads + 1];
  overlap_with_neighbours();
  const auto tiles = static_cast<unsigned>(steps.blocks());
  const auto route = chain::Route<T>::of(steps.chains, steps.messages, blockIdx.x / tiles);
  const int64_t given = std::max(steps.positions.begin - 1, route.begin);
  const auto count = static_cast<int>(std::min(steps.positions.end, route.end) - 1 - given);
  if (count < 0 || given >= steps.positions.end) {
    return;
  }

  const auto first_own = static_cast<int>(blockIdx.x % tiles * steps.block);
  const int own = static_cast<int>(threadIdx.x);
  int state = own;
  std::array<T, Bands> weights;
  std::array<int, Bands> sources;
  steps.arcs.visit(route.b, 0, route.is_backward, [&](const auto& fan) {
    int64_t below = 0;
    for (int k = 0; k < steps.arcs.count(); ++k) {
      below = std::max(below, -fan(k).distance);
    }
    state += static_cast<int>(std::max<int64_t>(first_own - below * count, 0));
#pragma unroll
    for (int k = 0; k < Bands; ++k) {
      const bool exists = k < steps.arcs.count() && fan(k).has(state);
      const auto source = static_cast<unsigned>(exists ? own + fan(k).distance : -1);
      weights[k] = exists ? fan(k).weight(state) : T::zero();
      sources[k] = source < blockDim.x ? static_cast<int>(source) : chain::kBandThreads;
    }
  });
  // Spare threads follow the last state, and nothing reads their messages.
  const auto last = static_cast<int>(steps.chains.states) - 1;
  const bool stores = first_own <= state && state < first_own + steps.block && state <= last;
  chain::Store<T> emissions = route.emissions(given) + ::min(state, last);
  chain::Store<T> messages = route.messages(given) + ::min(state, last);
  const bool opens = given == route.begin;
  T message = opens ? emissions[0] : messages[0];
  if (opens && stores && given >= steps.positions.begin) {
    messages.set(0, message);
  }

  // Two buffers in turn let one barrier serve a step. Each ends in a zero, for arcs from nowhere.
  if (own < 2) {
    slots[own][chain::kBandThreads] = {T::zero()};
  }
  std::array<typename T::Words, kAhead> ahead;
  const auto fetch = [&](int step) {
    emissions = emissions + (step < count ? route.pitch : 0);
    return emissions.fetch(0);
  };
#pragma unroll
  for (int i = 0; i < kAhead; ++i) {
    ahead[i] = fetch(i);
  }
  for (int first = 0; first < count; first += kAhead) {
    const auto fetched = ahead;
#pragma unroll
    for (int i = 0; i < kAhead; ++i) {
      ahead[i] = fetch(first + kAhead + i);
    }
#pragma unroll
    for (int i = 0; i < kAhead; ++i) {
      if (first + i == count) {
        return;
      }
      slots[i % 2][own] = {message};
      __syncthreads();
      const SerialTeam serial;
      const T arriving = T::add(
          serial, Bands, [&](int64_t k) { return slots[i % 2][sources[k]].value * weights[k]; });
      message = (arriving * T::decode(fetched[i], emissions.is_packed)).normalised();
      messages = messages + route.pitch;
      if (stores) {
        messages.set(0, message);
      }
    }
  }
}

template <typename T>
void launch_band_sweeps(c10::Device device,
                        const chain::DirectSteps<T, chain::BandArcs<T>>& steps) {
  using namespace chain;
  const int64_t halo = steps.arcs.offsets.reach * (steps.positions.end - steps.positions.begin);
  const int64_t states = std::min(steps.block + halo, steps.chains.states);
  TORCH_INTERNAL_ASSERT(states <= kBandThreads && steps.arcs.count() <= kMostBands);
  // Blocks that start early crowd onto the multiprocessors that are free first.
  launch(steps.arcs.count() > kFewBands ? band_sweep_kernel<T, kMostBands>
                                        : band_sweep_kernel<T, kFewBands>,
         device,
         {.blocks = steps.lines(), .threads = static_cast<int>(round_up(states, kWarpSize))},
         steps);
}

}  // namespace

void chain_band_sweep(c10::Device device, const chain::AnyBandSweeps& sweeps) {
  const c10::cuda::CUDAGuard guard(device);
  std::visit([&](const auto& each) { launch_band_sweeps(device, each); }, sweeps.value);
}

}  // namespace aten_ops::native::cuda
