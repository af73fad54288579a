#include <c10/core/CPUAllocator.h>

#include "dispatch/Types.h"
#include "native/alignment/Solver.h"
#include "native/alignment/cpu/Kernels.h"
#include "native/core/Parallel.h"
#include "native/cpu/RunStage.h"

namespace aten_ops::native::cpu::inline CPU_CAPABILITY {
namespace {

// The call is copied, or every store would force its members to be read again.
template <typename Topology, typename Numbers>
[[gnu::flatten]] void solve_sequences(const alignment::LossCall call, int64_t begin, int64_t end) {
  using Stored = typename Numbers::Stored;
  int64_t slots = 0;
  for (int64_t b = begin; b < end; ++b) {
    slots = std::max(slots, alignment::Tables<Topology, Stored>::slots(call, call.all.each[b]));
  }
  const c10::DataPtr tables = c10::GetCPUAllocator()->allocate(slots * sizeof(Stored));
  const SimdTeam team;
  for (int64_t b = begin; b < end; ++b) {
    alignment::Solver<Topology, Numbers>(call, b, static_cast<Stored*>(tables.get())).solve(team);
  }
}

}  // namespace

void lattice_stage(c10::Device /*device*/, const alignment::AnyStage& stage) {
  std::visit([](const auto& each) { run_stage(each); }, stage.value);
}

void solve_lattices(const alignment::LossCall& call) {
  constexpr int64_t kGrainCells = 1024;
  const alignment::Lattices& all = call.all;
  const int64_t grain = ceil_div(kGrainCells, (all.steps() + int64_t{1}) * all.most_cells);
  dispatch_opmath(at::toOpMathType(all.scores.dtype), [&]<typename T>() {
    alignment::dispatch_topology(all.is_transducer, [&]<typename Topology>() {
      parallel_for(all.count, grain, [&](int64_t begin, int64_t end) {
        solve_sequences<Topology, alignment::LongNumbers<T>>(call, begin, end);
      });
    });
  });
}

}  // namespace aten_ops::native::cpu::inline CPU_CAPABILITY
