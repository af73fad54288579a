#include "native/chain/Work.h"
#include "native/chain/cpu/Kernels.h"
#include "native/cpu/RunStage.h"

namespace aten_ops::native::cpu::inline CPU_CAPABILITY {

void chain_stage(c10::Device /*device*/, const chain::AnyStage& stage) {
  std::visit([](const auto& each) { run_stage(each); }, stage.value);
}

}  // namespace aten_ops::native::cpu::inline CPU_CAPABILITY
