#pragma once

#include <ATen/core/Tensor.h>

#include "dispatch/ChainStubs.h"
#include "native/chain/Operands.h"
#include "native/chain/Work.h"

// What the host does for more than one of the chain operators.
namespace aten_ops::native::chain {

template <typename Stage>
void run(const Operands& operands, const Stage& stage) {
  if (stage.lines() == 0) {
    return;
  }
  const c10::Device device = operands.device();
  if constexpr (std::is_constructible_v<decltype(AnyStage::value), Stage>) {
    at::native::aten_ops_chain_stage_stub(device.type(), device, AnyStage{stage});
  } else {
    at::native::aten_ops_chain_arc_stage_stub(device.type(), device, AnyArcStage{stage});
  }
}

// Calls body(arcs) with the transitions as arcs of T.
template <typename T, typename Body>
void with_arcs(Operands& operands, const Body& body) {
  const int64_t states = operands.chains().states;
  if (!operands.is_banded()) {
    body(DenseArcs<T>{operands.input(kTransitions), states});
    return;
  }
  const int64_t sequences = operands.distinct_matrices().sequences;
  const BandArcs<T> arcs{
      operands.offsets(), states, sequences,
      Store<T>::allocate(operands, sequences * operands.height() * states, false)};
  run(operands, ReadBands<T>{operands.input(kTransitions), arcs});
  body(arcs);
}

// Fills `messages` by the Direct or the Banded strategy.
template <bool Adds, typename T>
void run_direct(Operands& operands, const Messages<T>& messages, const ChainPlan& plan) {
  const Chains& chains = operands.chains();
  with_arcs<T>(operands, [&]<typename Arcs>(const Arcs& arcs) {
    DirectSteps<T, Arcs, Adds> steps{chains, messages, arcs, plan.block, {0, chains.steps}};
    const bool is_banded = !Adds && plan.strategy == Strategy::Banded;
    const int64_t together = steps.blocks() == 1 ? chains.steps : is_banded ? plan.chunk : 1;
    for (int64_t first = 0; first < chains.steps; first += together) {
      steps.positions = {first, first + together};
      if constexpr (!Adds && std::is_same_v<Arcs, BandArcs<T>>) {
        if (is_banded) {
          at::native::aten_ops_chain_band_sweep_stub(at::kCUDA, operands.device(),
                                                     AnyBandSweeps{steps});
          continue;
        }
      }
      run(operands, steps);
    }
  });
}

// The matrix product of jets, whose parts lie along the first dimension of float64 tensors. Each
// part is a batch of matrices, and those of `out` are contiguous.
void multiply_jets(const at::Tensor& out, const at::Tensor& left, const at::Tensor& right);

// A step's product in each semiring.
template <int Order>
void multiply(SumProduct<Order> /*semiring*/, const at::Tensor& out, const at::Tensor& left,
              const at::Tensor& right) {
  multiply_jets(out, left, right);
}

void multiply(MaxPlus semiring, const at::Tensor& out, const at::Tensor& left,
              const at::Tensor& right);

// For a batch that has rows.
CountedRows counted_rows(const Operands& operands, const ChainPlan& plan);

}  // namespace aten_ops::native::chain
