#include "native/chain/Work.h"
#include "native/chain/cpu/Kernels.h"
#include "native/cpu/RunStage.h"

namespace aten_ops::native::cpu::inline CPU_CAPABILITY {

void chain_arc_stage(c10::Device /*device*/, const chain::AnyArcStage& stage) {
  std::visit([](const auto& each) { run_stage(each); }, stage.value);
}

}  // namespace aten_ops::native::cpu::inline CPU_CAPABILITY
