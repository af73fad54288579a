#pragma once

#include "dispatch/ChainStubs.h"

namespace aten_ops::native::cpu::inline CPU_CAPABILITY {

ChainStageKernel chain_stage;
ChainSweepKernel chain_sweep;
ChainArcStageKernel chain_arc_stage;
ChainFewStatesKernel chain_few_states;

}  // namespace aten_ops::native::cpu::inline CPU_CAPABILITY
