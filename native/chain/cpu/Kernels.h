#pragma once

#include "dispatch/ChainStubs.h"

namespace aten_ops::native::cpu::inline CPU_CAPABILITY {

ChainStageKernel chain_stage;
ChainSweepKernel chain_sweep;

}  // namespace aten_ops::native::cpu::inline CPU_CAPABILITY
