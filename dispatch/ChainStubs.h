#pragma once

#include "dispatch/Stub.h"

namespace aten_ops::native {

namespace chain {
struct AnyStage;
struct AnySweeps;
}  // namespace chain

// Runs each line of a stage. See native/core/Team.h.
using ChainStageKernel = void(c10::Device device, const chain::AnyStage& stage);

// Runs each sweep from end to end. On CUDA, there are at most kMaxResidentStates.
using ChainSweepKernel = void(c10::Device device, const chain::AnySweeps& sweeps);

}  // namespace aten_ops::native

namespace at::native {

DECLARE_DISPATCH(aten_ops::native::ChainStageKernel*, aten_ops_chain_stage_stub)
DECLARE_DISPATCH(aten_ops::native::ChainSweepKernel*, aten_ops_chain_sweep_stub)

}  // namespace at::native
