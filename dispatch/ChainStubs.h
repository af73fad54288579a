#pragma once

#include <ATen/native/DispatchStub.h>
#include <c10/core/Device.h>

#include <variant>

#include "native/chain/Backtrace.h"
#include "native/chain/Paths.h"
#include "native/chain/Posterior.h"
#include "native/chain/Sweeps.h"

namespace aten_ops::native::chain {

template <typename... W>
struct WorkOn {
  using Stage =
      std::variant<ReadEmissions<W>..., ReadTransitions<W>..., Step<W>..., Link<W>..., Total<W>...,
                   Marginals<W>..., CountFactors<W>..., Counts<W>..., ReadEmissions<Best>,
                   ReadTransitions<Best>, Step<Best>, Link<Best>, JumpChunks, ChooseExits,
                   WritePaths, PathScores, MarkStates, CountMoves>;
  using AnySweeps = std::variant<Sweeps<W>..., Sweeps<Best>>;
};

using Work = WorkOn<Weight<0>, Weight<1>, Weight<2>>;

// Runs each line of a stage. See native/core/Team.h.
using StageKernel = void(c10::Device device, const Work::Stage& stage);
// Runs each sweep from end to end. On CUDA, there are at most kMaxResidentStates.
using SweepKernel = void(c10::Device device, const Work::AnySweeps& sweeps);

}  // namespace aten_ops::native::chain

namespace at::native {

DECLARE_DISPATCH(aten_ops::native::chain::StageKernel*, aten_ops_chain_stage_stub)
DECLARE_DISPATCH(aten_ops::native::chain::SweepKernel*, aten_ops_chain_sweep_stub)

}  // namespace at::native
