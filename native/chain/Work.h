#pragma once

#include <variant>

#include "native/chain/Backtrace.h"
#include "native/chain/Paths.h"
#include "native/chain/Posterior.h"
#include "native/chain/Sweeps.h"

// All that the two kernels of each device are instantiated for.
namespace aten_ops::native::chain {

template <typename... W>
using StagesOn =
    std::variant<ReadEmissions<W>..., ReadTransitions<W>..., Step<W>..., Link<W>..., Total<W>...,
                 Marginals<W>..., CountFactors<W>..., Counts<W>..., ReadEmissions<Best>,
                 ReadTransitions<Best>, Step<Best>, Link<Best>, JumpChunks, ChooseExits, WritePaths,
                 PathScores, MarkStates, CountMoves>;

struct AnyStage {
  StagesOn<Weight<0>, Weight<1>, Weight<2>> value;
};

struct AnySweeps {
  std::variant<Sweeps<Weight<0>>, Sweeps<Weight<1>>, Sweeps<Weight<2>>, Sweeps<Best>> value;
};

}  // namespace aten_ops::native::chain
