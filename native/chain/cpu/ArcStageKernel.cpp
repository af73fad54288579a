#include "native/chain/Work.h"
#include "native/chain/cpu/Bands.h"
#include "native/chain/cpu/Direct.h"
#include "native/chain/cpu/Kernels.h"
#include "native/cpu/RunStage.h"

namespace aten_ops::native::cpu::inline CPU_CAPABILITY {

void chain_arc_stage(c10::Device /*device*/, const chain::AnyArcStage& stage) {
  const auto run = []<typename Stage>(const Stage& each) {
    if constexpr (std::is_base_of_v<Stage, PlainSteps>) {
      run_stage(PlainSteps{each});
    } else if constexpr (std::is_same_v<Stage, chain::DirectCounts>) {
      run_stage(PlainCounts{each});
    } else if constexpr (std::is_base_of_v<Stage, FewBandSteps>) {
      run_stage(FewBandSteps{each});
    } else if constexpr (std::is_base_of_v<Stage, RowBandCounts>) {
      run_stage(RowBandCounts{each});
    } else {
      run_stage(each);
    }
  };
  std::visit(run, stage.value);
}

}  // namespace aten_ops::native::cpu::inline CPU_CAPABILITY
