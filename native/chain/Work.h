#pragma once

#include <variant>

#include "native/chain/Backtrace.h"
#include "native/chain/MaxPlus.h"
#include "native/chain/Paths.h"
#include "native/chain/Posterior.h"
#include "native/chain/SumProduct.h"

// All that the two kernels of each device are instantiated for.
namespace aten_ops::native::chain {

template <typename... S>
struct WorkIn {
  // The stages after the recursion work on the weights of each order.
  template <typename... W>
  using Stages =
      std::variant<ReadEmissions<S>..., ReadTransitions<S>..., Step<S>..., JoinChunks<S>...,
                   Total<W>..., Marginals<W>..., CountFactors<W>..., Counts<W>..., JumpChunks,
                   ChooseExits, WritePaths, PathScores, PathGradients, CountTransitions>;
  using AllSweeps = std::variant<Sweeps<S>...>;
};

using Work = WorkIn<SumProduct<0>, SumProduct<1>, SumProduct<2>, MaxPlus>;

struct AnyStage {
  Work::Stages<Weight<0>, Weight<1>, Weight<2>> value;
};

struct AnySweeps {
  Work::AllSweeps value;
};

}  // namespace aten_ops::native::chain
