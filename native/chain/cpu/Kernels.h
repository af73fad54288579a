#pragma once

#include "dispatch/ChainStubs.h"

namespace aten_ops::native::cpu::inline CPU_CAPABILITY {

chain::StageKernel chain_stage;
chain::SweepKernel chain_sweep;

}  // namespace aten_ops::native::cpu::inline CPU_CAPABILITY
