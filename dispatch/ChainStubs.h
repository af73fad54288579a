#pragma once

#include "dispatch/Stub.h"

namespace aten_ops::native {

namespace chain {
struct AnyArcStage;
struct AnyBandSweeps;
struct AnyStage;
struct AnySweeps;
struct FewStates;
struct MaxProducts;
}  // namespace chain

// Runs each line of a stage. See native/core/Team.h.
using ChainStageKernel = void(c10::Device device, const chain::AnyStage& stage);
using ChainArcStageKernel = void(c10::Device device, const chain::AnyArcStage& stage);

// Runs each sweep from end to end. On CUDA, there are at most kMaxResidentStates.
using ChainSweepKernel = void(c10::Device device, const chain::AnySweeps& sweeps);

// These two are only for CUDA.
using ChainBandSweepKernel = void(c10::Device device, const chain::AnyBandSweeps& sweeps);
using ChainMaxProductsKernel = void(c10::Device device, const chain::MaxProducts& products);

// Only for the CPU, and a batch that has rows. It returns false, and writes nothing, for scores
// that it cannot take.
using ChainFewStatesKernel = bool(const chain::FewStates& call);

}  // namespace aten_ops::native

namespace at::native {

DECLARE_DISPATCH(aten_ops::native::ChainStageKernel*, aten_ops_chain_stage_stub)
DECLARE_DISPATCH(aten_ops::native::ChainSweepKernel*, aten_ops_chain_sweep_stub)
DECLARE_DISPATCH(aten_ops::native::ChainArcStageKernel*, aten_ops_chain_arc_stage_stub)
DECLARE_DISPATCH(aten_ops::native::ChainBandSweepKernel*, aten_ops_chain_band_sweep_stub)
DECLARE_DISPATCH(aten_ops::native::ChainMaxProductsKernel*, aten_ops_chain_max_products_stub)
DECLARE_DISPATCH(aten_ops::native::ChainFewStatesKernel*, aten_ops_chain_few_states_stub)

}  // namespace at::native
