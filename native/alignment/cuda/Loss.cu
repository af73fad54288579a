#include <c10/cuda/CUDAGuard.h>

#include "dispatch/Types.h"
#include "native/alignment/Solver.h"
#include "native/alignment/cuda/Kernels.h"
#include "native/alignment/cuda/ShortNumbers.cuh"
#include "native/alignment/cuda/Sweep.cuh"
#include "native/cuda/LaunchStage.cuh"
#include "native/cuda/Workspace.h"

namespace aten_ops::native::cuda {
namespace {

using alignment::Lattice;
using alignment::LossCall;
using alignment::Moves;

// A call, with the tables of all its sequences.
template <typename Topology, typename Numbers>
struct Losses {
  using Stored = typename Numbers::Stored;
  using Tables = alignment::Tables<Topology, Stored>;

  LossCall call;
  Stored* slots;

  __device__ Stored* slots_of(int64_t b) const {
    return slots + Tables::slots_before(call, b, call.all.each[b].column);
  }

  template <typename Kind = Numbers>
  __device__ alignment::Solver<Topology, Kind> solver(int64_t b) const {
    static_assert(sizeof(typename Kind::Stored) == sizeof(Stored));
    return {call, b, reinterpret_cast<typename Kind::Stored*>(slots_of(b))};
  }
};

// The stages before and after the sweeps, whose lines are the steps of all sequences.
template <typename Topology, typename Numbers, bool IsAfter>
struct EachStep : Losses<Topology, Numbers> {
  int64_t lines() const { return this->call.all.count * this->call.all.steps(); }
  int64_t width() const { return std::min(this->call.all.most_cells, this->call.all.frames + 1); }

  __device__ void operator()(LineTeam& team, int64_t line) const {
    const int steps = this->call.all.steps();
    const int64_t b = line / steps;
    const int step = static_cast<int>(line - b * steps);
    const auto solver = this->solver(b);
    if (!solver.has_step(step)) {
      return;
    }
    if constexpr (!IsAfter) {
      solver.weigh(team, step);
    } else if (solver.has_posteriors()) {
      solver.write_posteriors(team, step);
    }
  }
};

template <typename Topology, typename Numbers>
struct FinishLosses : Losses<Topology, Numbers> {
  int64_t lines() const { return this->call.all.count; }
  int64_t width() const { return std::max(this->call.all.most_cells, this->call.all.frames); }

  __device__ void operator()(LineTeam& team, int64_t b) const {
    if constexpr (std::is_same_v<Numbers, ShortNumbers>) {
      if (!this->solver(b).is_certified()) {
        team.sync();
        if (team.is_leader()) {
          this->call.all.each[b].is_unusual = 0;
        }
        team.sync();
        this->template solver<alignment::LongNumbers<float>>(b).solve(team);
        return;
      }
    }
    this->solver(b).finish(team);
  }
};

// See Sweep.cuh.
template <typename Shape, typename Numbers, alignment::Direction Way>
struct LossTrack {
  using Topology = Shape;
  using Value = typename Numbers::Value;
  using States = std::array<Value, Topology::kStates>;
  static constexpr bool kIsForward = Way == alignment::kForward;

  Lattice lattice;
  alignment::Tables<Topology, typename Numbers::Stored> tables;
  int cell;  // as the tables count
  bool is_own;
  bool skips;

  __device__ int mirrored(int boundary) const {
    return kIsForward ? boundary : lattice.steps - boundary;
  }

  __device__ Moves<Value> fetch(int own_step) const {
    const int step = kIsForward ? own_step : mirrored(own_step + 1);
    const int label = kIsForward ? cell : cell - 1;
    Moves<Value> moves{Value::zero(), Value::zero()};
    if (own_step < lattice.steps && lattice.is_live(step, cell)) {
      moves.blank = Numbers::load(tables.blank(step, cell));
    }
    if (own_step < lattice.steps && lattice.is_live(step, label)) {
      moves.label = Numbers::load(tables.labels(step)[label]);
    }
    return moves;
  }

  __device__ const Moves<Value>& decode(const Moves<Value>& moves) const { return moves; }
  __device__ void see(int /*step*/, const Moves<Value>& /*taken*/, const Value& /*passed*/) const {}

  __device__ void keep(int boundary, const States& states) const {
    if (is_own && lattice.is_live(mirrored(boundary), cell)) {
#pragma unroll
      for (int state = 0; state < Topology::kStates; ++state) {
        Numbers::store(tables.states(Way, mirrored(boundary), state)[cell], states[state]);
      }
    }
  }

  __device__ States kept(int boundary) const {
    States states;
#pragma unroll
    for (int state = 0; state < Topology::kStates; ++state) {
      states[state] = Numbers::load(tables.states(Way, mirrored(boundary), state)[cell]);
    }
    return states;
  }
};

template <alignment::Direction Way, typename Topology, typename Numbers>
__device__ void sweep_loss(const SweepLaunch& sweeps, const Losses<Topology, Numbers>& losses,
                           int64_t b) {
  const alignment::Lattices& all = losses.call.all;
  const Lattice lattice = all.each[b];
  sweeps.run(lattice, [&](int own_cell, bool is_own) {
    const int cell = Way == alignment::kForward ? own_cell : lattice.labels - own_cell;
    return LossTrack<Topology, Numbers, Way>{
        lattice,
        {losses.call, lattice, losses.slots_of(b)},
        cell,
        is_own,
        own_cell <= lattice.labels && all.skips(lattice, cell)};
  });
}

template <typename Topology, typename Numbers>
__global__ void __launch_bounds__(alignment::kMaxSweepThreads)
    loss_sweep_kernel(const SweepLaunch sweeps, const Losses<Topology, Numbers> losses) {
  overlap_with_neighbours();
  const int64_t count = losses.call.all.count;
  if (sweeps.track() < count) {
    sweep_loss<alignment::kForward>(sweeps, losses, sweeps.track());
  } else {
    sweep_loss<alignment::kBackward>(sweeps, losses, sweeps.track() - count);
  }
}

template <typename Topology, typename Numbers>
void solve_in(const LossCall& call) {
  using Batch = Losses<Topology, Numbers>;
  const alignment::Lattices& all = call.all;
  const Workspace<typename Numbers::Stored> slots(
      Batch::Tables::slots_before(call, all.count, all.columns()));
  const Batch losses{call, slots.get()};
  launch_stage(all.device, EachStep<Topology, Numbers, false>{losses});
  const alignment::SweepProblem problem{true, all.count * (call.keeps_posteriors ? 2 : 1),
                                        all.steps(), all.most_cells};
  launch_sweeps(loss_sweep_kernel<Topology, Numbers>, all.device, problem,
                choose_sweep_plan(all.is_transducer ? "rnnt_loss" : "ctc_loss", problem), losses);
  if (call.keeps_posteriors) {
    launch_stage(all.device, EachStep<Topology, Numbers, true>{losses});
  }
  launch_stage(all.device, FinishLosses<Topology, Numbers>{losses});
}

}  // namespace

void lattice_stage(c10::Device device, const alignment::AnyStage& stage) {
  const c10::cuda::CUDAGuard guard(device);
  std::visit([&](const auto& each) { launch_stage(device, each); }, stage.value);
}

void solve_lattices(const LossCall& call) {
  const c10::cuda::CUDAGuard guard(call.all.device);
  alignment::dispatch_topology(call.all.is_transducer, [&]<typename Topology>() {
    call.all.scores.dtype == c10::kDouble ? solve_in<Topology, alignment::LongNumbers<double>>(call)
                                          : solve_in<Topology, ShortNumbers>(call);
  });
}

}  // namespace aten_ops::native::cuda
