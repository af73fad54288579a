#pragma once

#include <variant>

#include "native/chain/Adjoints.h"
#include "native/chain/Direct.h"
#include "native/chain/Filter.h"
#include "native/chain/MaxPlus.h"
#include "native/chain/Paths.h"
#include "native/chain/SumProduct.h"
#include "native/chain/Trace.h"

// All that the kernels of each device are instantiated for.
namespace aten_ops::native::chain {

template <typename... S>
struct WorkIn {
  // The stages after the recursion work on the weights of each order.
  template <typename... W>
  using Stages =
      std::variant<ReadEmissions<S>..., ReadTransitions<S>..., Step<S>..., JoinChunks<S>...,
                   Total<typename S::Value>..., Marginals<W>..., CountFactors<W>..., Counts<W>...,
                   PathScores, PathGradients, CountTransitions, Filter>;
  using AllSweeps = std::variant<Sweeps<S>...>;
};

using Work = WorkIn<SumProduct<0>, SumProduct<1>, SumProduct<2>, MaxPlus>;

struct AnyStage {
  Work::Stages<Weight<0>, Weight<1>, Weight<2>> value;
};

// The stages that read arcs, which are compiled apart.
struct AnyArcStage {
  template <template <typename> class... Arcs>
  using For = std::variant<
      DirectSteps<Weight<0>, Arcs<Weight<0>>>..., DirectSteps<Weight<0>, Arcs<Weight<0>>, true>...,
      DirectSteps<Best, Arcs<Best>>..., Trace<BestChoice, Arcs<Best>>...,
      Trace<RandomChoice, DenseArcs<Weight<0>>>, DirectCounts, BandCounts, ReadBands<Weight<0>>,
      ReadBands<Best>, WriteOffsets, WriteSources, WriteAdjointGradients>;

  For<DenseArcs, BandArcs> value;
};

struct AnySweeps {
  Work::AllSweeps value;
};

struct AnyBandSweeps {
  template <typename T>
  using Of = DirectSteps<T, BandArcs<T>>;

  std::variant<Of<Weight<0>>, Of<Best>> value;
};

// sums[g, r, j] is the largest vectors[g, r, i] + tables[g, i, j]. Only the tables have gaps.
struct MaxProducts {
  double* sums;
  const double* vectors;
  const double* tables;
  int64_t groups;
  int64_t rows;
  int64_t states;
  int64_t table_stride;
};

// The posterior of a batch with few states and one matrix of transitions. The outputs may be
// absent.
struct FewStates {
  Chains chains;
  StateScores<0> scores;
  Input transitions;
  Output log_partition;
  Output log_marginals;
  Output counts;
};

}  // namespace aten_ops::native::chain
