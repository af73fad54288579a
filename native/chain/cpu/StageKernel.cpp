#include <ATen/Parallel.h>

#include "native/chain/Work.h"
#include "native/chain/cpu/Kernels.h"
#include "native/core/IntMath.h"
#include "native/cpu/SimdTeam.h"

namespace aten_ops::native::cpu::inline CPU_CAPABILITY {
namespace {

// An element of a stage costs several times as much as one of a row operator.
constexpr int64_t kGrainEntries = 4096;

// The stage is copied, or every store would force its members to be read again.
template <typename Stage>
[[gnu::flatten]] void run_lines(const Stage& source, int64_t begin, int64_t end) {
  const Stage stage = source;
  const SimdTeam team;
  for (int64_t line = begin; line < end; ++line) {
    stage(team, line);
  }
}

}  // namespace

void chain_stage(c10::Device /*device*/, const chain::AnyStage& stage) {
  std::visit(
      [](const auto& each) {
        at::parallel_for(0, each.lines(), ceil_div(kGrainEntries, each.width() + 1),
                         [&](int64_t begin, int64_t end) { run_lines(each, begin, end); });
      },
      stage.value);
}

}  // namespace aten_ops::native::cpu::inline CPU_CAPABILITY
