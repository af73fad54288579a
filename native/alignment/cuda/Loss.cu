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

// A cell's evenly spaced slots in one row of the tables, by the step or boundary of its track.
template <typename Stored>
class Slots {
 public:
  template <typename Locate>
  __device__ explicit Slots(const Locate& locate)
      : origin_(reinterpret_cast<char*>(locate(0))),
        bytes_(static_cast<int>(reinterpret_cast<char*>(locate(1)) - origin_)) {}

  __device__ Stored& operator[](int index) const {
    // The compiler takes seven instructions for this.
    Stored* slot = nullptr;
    asm("mad.wide.s32 %0, %1, %2, %3;" : "=l"(slot) : "r"(index), "r"(bytes_), "l"(origin_));
    __builtin_assume(__isGlobal(slot));
    return *slot;
  }

 private:
  char* origin_;
  int bytes_;
};

// See Sweep.cuh.
template <typename Shape, typename Numbers>
struct LossTrack {
  using Topology = Shape;
  using Value = typename Numbers::Value;

  Interval stays;
  Interval leaves;
  Interval keeps;
  Slots<typename Numbers::Stored> blanks;
  Slots<typename Numbers::Stored> labels;
  Slots<typename Numbers::Stored> first_states;
  int pitch;
  bool skips;

  __device__ Moves<Value> fetch(int step) const {
    Moves<Value> moves{Value::zero(), Value::zero()};
    if (stays.contains(step)) {
      moves.blank = Numbers::load(blanks[step]);
    }
    if (leaves.contains(step)) {
      moves.label = Numbers::load(labels[step]);
    }
    return moves;
  }

  __device__ Moves<Value> decode(const Moves<Value>& moves) const { return moves; }
  __device__ void see(int /*step*/, const Moves<Value>& /*taken*/, const Value& /*passed*/) const {}
  __device__ void finish(int /*boundary*/, const auto& /*states*/) const {}

  __device__ void keep(int boundary, const std::array<Value, Topology::kStates>& states) const {
    if (keeps.contains(boundary)) {
#pragma unroll
      for (int state = 0; state < Topology::kStates; ++state) {
        Numbers::store((&first_states[boundary])[state * pitch], states[state]);
      }
    }
  }

  __device__ auto kept(int boundary) const {
    std::array<Value, Topology::kStates> states;
#pragma unroll
    for (int state = 0; state < Topology::kStates; ++state) {
      states[state] = Numbers::load((&first_states[boundary])[state * pitch]);
    }
    return states;
  }
};

template <typename Topology, typename Numbers>
__global__ void __launch_bounds__(alignment::kMaxSweepThreads)
    loss_sweep_kernel(const SweepLaunch sweeps, const Losses<Topology, Numbers> losses) {
  using Each = Slots<typename Numbers::Stored>;
  overlap_with_neighbours();
  const alignment::Lattices& all = losses.call.all;
  const bool is_backward = sweeps.track() >= all.count;
  const int64_t b = sweeps.track() - (is_backward ? all.count : 0);
  const Lattice lattice = all.each[b];
  const typename Losses<Topology, Numbers>::Tables tables(losses.call, lattice, losses.slots_of(b));
  // The tables count forward.
  const auto mirrored = [&](int index, int last) { return is_backward ? last - index : index; };
  sweeps.run(lattice, [&](int own_cell, bool is_own) {
    const bool exists = own_cell <= lattice.labels;
    const int cell = mirrored(own_cell, lattice.labels);
    const int label = mirrored(own_cell, lattice.labels - 1);
    const auto step = [&](int i) { return mirrored(i, lattice.steps - 1); };
    const auto way = is_backward ? alignment::kBackward : alignment::kForward;
    return LossTrack<Topology, Numbers>{
        .stays = {own_cell, exists ? lattice.slack() : 0},
        .leaves = {own_cell, own_cell < lattice.labels ? lattice.slack() + 1 : 0},
        .keeps = {own_cell, exists && is_own ? lattice.slack() + 1 : 0},
        .blanks = Each([&](int i) { return &tables.blank(step(i), cell); }),
        .labels = Each([&](int i) { return tables.labels(step(i)) + label; }),
        .first_states =
            Each([&](int i) { return tables.states(way, mirrored(i, lattice.steps), 0) + cell; }),
        .pitch = lattice.pitch(),
        .skips = exists && all.skips(lattice, cell)};
  });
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
  launch_sweeps<typename Numbers::Value>(
      loss_sweep_kernel<Topology, Numbers>, all.device, problem,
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
