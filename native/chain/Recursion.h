#pragma once

#include "native/chain/Results.h"
#include "native/chain/Run.h"
#include "native/core/IntMath.h"

namespace aten_ops::native::chain {

// How many planes a row of messages has.
template <typename S>
int message_planes(at::ScalarType dtype, int directions) {
  using Stored = Store<typename S::Value>;
  const bool packs = S::packs(dtype);
  return Stored::planes(packs || S::kPacksEmissions) + directions * Stored::planes(packs);
}

// `memory` is contiguous: by row, plane and state.
template <typename S, typename T = typename S::Value>
Messages<T> messages_in(const Operands& operands, int directions, double* memory) {
  const int64_t states = operands.chains().states;
  const bool packs = S::packs(operands.dtype());
  const int64_t pitch = message_planes<S>(operands.dtype(), directions) * states;
  const int64_t size = Store<T>::planes(packs) * states;
  double* const forward = memory + pitch - directions * size;
  return {{memory, states, packs || S::kPacksEmissions},
          {forward, states, packs},
          {directions == 2 ? forward + size : nullptr, states, packs},
          directions,
          pitch};
}

template <typename S, typename T = typename S::Value>
Messages<T> new_messages(Operands& operands, int directions) {
  const int64_t entries = operands.chains().rows() * operands.chains().states;
  const int planes = message_planes<S>(operands.dtype(), directions);
  return messages_in<S>(operands, directions, operands.allocate<double>(planes * entries));
}

// Fills messages in the semiring `S`.
template <typename S>
class Recursion {
  using T = typename S::Value;

 public:
  Recursion(Operands& operands, const Messages<T>& messages, const char* kernel)
      : operands_(operands),
        tracks_{operands.chains(), messages, operands.distinct_matrices(), {}},
        states_(operands.chains().states),
        plan_(operands.plan(kernel, messages.directions, tracks_.matrices, T::kOrder)),
        shifts_(operands.allocate<double>(operands.chains().rows())) {
    run(operands,
        ReadEmissions<S>{operands.chains(), operands.state_scores<T::kOrder>(), messages, shifts_});
    if (states_ == 0 || tracks_.count() == 0) {
      return;
    }
    if constexpr (T::kOrder == 0) {
      if (plan_.strategy == Strategy::Direct || plan_.strategy == Strategy::Banded) {
        run_direct<false>(operands, messages, plan_);
        return;
      }
    }
    read_transitions();
    if (plan_.strategy == Strategy::Stepped) {
      step();
    } else {
      sweep();
    }
  }

  const ChainPlan& plan() const { return plan_; }
  const double* shifts() const { return shifts_; }

  void write_totals(const at::Tensor& totals) const {
    const Result result(totals);
    run(operands_, Total<T>{tracks_.chains, tracks_.messages, shifts_, result.output()});
    result.finish();
  }

 private:
  static constexpr int kParts = T::Factor::kParts;

  void read_transitions() {
    const int directions = tracks_.messages.directions;
    const Matrices& matrices = tracks_.matrices;
    const int64_t columns = directions * matrices.count() * states_;
    factors_ = operands_.doubles(
        {kParts, directions * matrices.sequences, matrices.steps, states_, states_});
    Tables<S>& tables = tracks_.tables;
    tables.states = states_;
    tables.factors = factors_.mutable_data_ptr<double>();
    tables.plane = columns * states_;
    tables.scaling =
        S::new_scaling(operands_, columns, states_, tracks_.messages.forward.is_packed);
    run(operands_,
        ReadTransitions<S>{operands_.field<T::kOrder>(kTransitions), matrices, directions, tables});
  }

  void sweep() {
    Sweeps<S> sweeps{tracks_, plan_.chunk, ceil_div(tracks_.chains.steps, plan_.chunk),
                     {},      {},          false};
    const auto launch = [&] {
      at::native::aten_ops_chain_sweep_stub(operands_.device().type(), operands_.device(),
                                            AnySweeps{sweeps});
    };
    if (sweeps.chunks > 1) {
      const int64_t entries = tracks_.count() * sweeps.chunks * states_;
      sweeps.transfers = Store<T>::allocate(operands_, entries * states_, false);
      sweeps.boundaries = Store<T>::allocate(operands_, entries, false);
      sweeps.finds_transfers = true;
      launch();
      run(operands_, JoinChunks<S>{sweeps});
      sweeps.finds_transfers = false;
    }
    launch();
  }

  void step() {
    const int64_t groups = factors_.size(1);
    // Tracks that have not begun take part in the products too.
    const at::Tensor vectors =
        operands_.doubles({kParts, groups, tracks_.count() / groups, states_}).zero_();
    const at::Tensor sums = operands_.doubles(vectors.sizes());
    const StepProduct<S> product{vectors.mutable_data_ptr<double>(),
                                 sums.mutable_data_ptr<double>(), tracks_.count() * states_,
                                 operands_.allocate<double>(tracks_.count())};
    run(operands_, Step<S>{tracks_, product, 0});
    for (int64_t position = 1; position < tracks_.chains.steps; ++position) {
      const at::Tensor table = factors_.select(2, tracks_.matrices.steps == 1 ? 0 : position - 1);
      multiply(S{}, sums, vectors, table);
      run(operands_, Step<S>{tracks_, product, position});
    }
  }

  Operands& operands_;
  Tracks<S> tracks_;
  int64_t states_;
  ChainPlan plan_;
  double* shifts_;
  at::Tensor factors_;  // by part, group of tracks, step, state and state
};

}  // namespace aten_ops::native::chain
