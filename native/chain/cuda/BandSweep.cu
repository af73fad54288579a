#include <c10/cuda/CUDAGuard.h>

#include "native/chain/ChainPlan.h"
#include "native/chain/Work.h"
#include "native/chain/cuda/Kernels.h"
#include "native/cuda/Launch.cuh"
#include "native/cuda/device/Overlap.cuh"
#include "native/cuda/device/Staging.cuh"

// A block runs a whole track. A thread has `Each` states, with the weights of their arcs in
// registers, and the messages meet in shared memory.
namespace aten_ops::native::cuda {
namespace {

template <typename T, int Bands, int Each>
__global__ void __launch_bounds__(chain::kBandThreads)
    band_sweep_kernel(const chain::DirectSteps<T, chain::BandArcs<T>> steps) {
  struct alignas(16) Slot {
    T value;
  };
  constexpr int kStepsAhead = 8;
  overlap_with_neighbours();
  const auto route = chain::Route<T>::of(steps.chains, steps.messages, blockIdx.x);
  const auto length = static_cast<int>(route.end - route.begin);
  const auto states = static_cast<int>(steps.chains.states);
  const auto state = [](int each) { return static_cast<int>(threadIdx.x + each * blockDim.x); };
  if (length == 0) {
    return;
  }

  // Two buffers in turn let one barrier serve a step. Each ends in a zero, for arcs from nowhere.
  Slot* published = dynamic_shared_memory<Slot>();
  Slot* spare = published + states + 1;
  if (threadIdx.x == 0) {
    published[states] = spare[states] = {T::zero()};
  }
  std::array<std::array<T, Bands>, Each> weights;
  std::array<std::array<int, Bands>, Each> sources;
  steps.arcs.visit(route.b, 0, route.is_backward, [&](const auto& fan) {
#pragma unroll
    for (int each = 0; each < Each; ++each) {
#pragma unroll
      for (int k = 0; k < Bands; ++k) {
        const bool exists = k < steps.arcs.count() && fan(k).has(state(each));
        weights[each][k] = exists ? fan(k).weight(state(each)) : T::zero();
        sources[each][k] = exists ? static_cast<int>(fan(k).other(state(each))) : states;
      }
    }
  });

  chain::Store<T> emissions = route.emissions(route.begin);
  chain::Store<T> messages = route.messages(route.begin);
  std::array<typename T::Words, Each> upcoming{};
  const auto fetch = [&](int done) {
#pragma unroll
    for (int each = 0; each < Each; ++each) {
      if (state(each) < states && done < length) {
        upcoming[each] = emissions.fetch(state(each));
      }
      if (state(each) < states && done + kStepsAhead < length) {
        prefetch_to_l2(emissions.data + kStepsAhead * route.pitch + state(each));
      }
    }
    emissions = emissions + route.pitch;
  };
  fetch(0);
  for (int done = 0; done < length; ++done) {
    std::array<T, Each> own;
#pragma unroll
    for (int each = 0; each < Each; ++each) {
      own[each] = T::decode(upcoming[each], emissions.is_packed);
    }
    fetch(done + 1);
    __syncthreads();
#pragma unroll
    for (int each = 0; each < Each; ++each) {
      if (done > 0) {
        const SerialTeam serial;
        const T arriving = T::add(serial, Bands, [&](int64_t k) {
          return published[sources[each][k]].value * weights[each][k];
        });
        own[each] = (arriving * own[each]).normalised();
      }
    }
#pragma unroll
    for (int each = 0; each < Each; ++each) {
      if (state(each) < states) {
        spare[state(each)] = {own[each]};
        messages.set(state(each), own[each]);
      }
    }
    messages = messages + route.pitch;
    Slot* const written = spare;
    spare = published;
    published = written;
  }
}

template <typename T>
void launch_band_sweeps(c10::Device device,
                        const chain::DirectSteps<T, chain::BandArcs<T>>& steps) {
  using namespace chain;
  const int64_t states = steps.chains.states;
  TORCH_INTERNAL_ASSERT(fits_band_sweep(states, steps.arcs.count()));
  const auto run = [&]<int Bands, int Each>() {
    launch(band_sweep_kernel<T, Bands, Each>, device,
           {.blocks = steps.messages.directions * steps.chains.sequences,
            .threads = static_cast<int>(round_up(ceil_div(states, Each), kWarpSize)),
            .shared_bytes = static_cast<int>(2 * (states + 1) * sizeof(T))},
           steps);
  };
  if (steps.arcs.count() > kFewBands) {
    run.template operator()<kMostBands, 1>();
  } else if (states > kBandThreads) {
    run.template operator()<kFewBands, kStatesPerBandThread>();
  } else {
    run.template operator()<kFewBands, 1>();
  }
}

}  // namespace

void chain_band_sweep(c10::Device device, const chain::AnyBandSweeps& sweeps) {
  const c10::cuda::CUDAGuard guard(device);
  std::visit([&](const auto& each) { launch_band_sweeps(device, each); }, sweeps.value);
}

}  // namespace aten_ops::native::cuda
