#pragma once

#include "native/chain/Run.h"
#include "native/core/CertifiedSum.h"
#include "native/core/IntMath.h"

namespace aten_ops::native::chain {

// Results in float32 need less than a packed weight holds. Derivatives are never packed.
template <typename T>
bool is_packed(at::ScalarType dtype) {
  return T::kOrder == 0 && !kIsBest<T> && dtype != at::kDouble;
}

// How many planes a row of messages has. The emissions of best scores need no index.
template <typename T>
int message_planes(at::ScalarType dtype, int directions) {
  const int each = Store<T>::planes(is_packed<T>(dtype));
  return (kIsBest<T> ? 1 : each) + directions * each;
}

// `memory` is contiguous: by row, plane and state.
template <typename T>
Messages<T> messages_in(const Operands& operands, int directions, double* memory) {
  const int64_t states = operands.chains().states;
  const bool packs = is_packed<T>(operands.dtype());
  const int64_t pitch = message_planes<T>(operands.dtype(), directions) * states;
  const int64_t size = Store<T>::planes(packs) * states;
  double* const forward = memory + pitch - directions * size;
  return {{memory, states, packs || kIsBest<T>},
          {forward, states, packs},
          {directions == 2 ? forward + size : nullptr, states, packs},
          directions,
          pitch};
}

template <typename T>
Messages<T> new_messages(Operands& operands, int directions) {
  const int64_t entries = operands.chains().rows() * operands.chains().states;
  const int planes = message_planes<T>(operands.dtype(), directions);
  return messages_in<T>(operands, directions, operands.allocate<double>(planes * entries));
}

// Fills messages, on weights or best scores.
template <typename T>
class Recursion {
 public:
  Recursion(Operands& operands, const Messages<T>& messages, const char* kernel)
      : operands_(operands),
        tracks_{operands.chains(), messages, operands.distinct_matrices(), {}},
        states_(operands.chains().states),
        plan_(operands.plan(kernel, messages.directions, tracks_.matrices)),
        shifts_(kIsBest<T> ? nullptr : operands.allocate<double>(operands.chains().rows())) {
    run(operands,
        ReadEmissions<T>{operands.chains(), operands.state_scores<T::kOrder>(), messages, shifts_});
    if (states_ == 0 || tracks_.count() == 0) {
      return;
    }
    read_transitions();
    if (plan_.strategy == Strategy::Stepped) {
      step();
    } else {
      sweep();
    }
  }

  const ChainPlan& plan() const { return plan_; }

  void write_totals(const Output& result) const {
    run(operands_, Total<T>{tracks_.chains, tracks_.messages, shifts_, result});
  }

 private:
  static constexpr int kParts = T::Factor::kParts;

  Store<T> new_store(int64_t count, bool packs) {
    return {operands_.allocate<double>(Store<T>::planes(packs) * count), count, packs};
  }

  void read_transitions() {
    const int directions = tracks_.messages.directions;
    const Matrices& matrices = tracks_.matrices;
    const int64_t columns = directions * matrices.count() * states_;
    factors_ = operands_.doubles(
        {kParts, directions * matrices.sequences, matrices.steps, states_, states_});
    Tables<T>& tables = tracks_.tables;
    tables.states = states_;
    tables.factors = factors_.mutable_data_ptr<double>();
    tables.plane = columns * states_;
    if constexpr (!kIsBest<T>) {
      tables.weights = new_store(tables.plane, tracks_.messages.forward.is_packed);
      tables.columns = operands_.allocate<Column>(columns);
      tables.least_sum = least_certified_sum<double>({1, states_, 1});
    }
    run(operands_,
        ReadTransitions<T>{operands_.field<T::kOrder>(kTransitions), matrices, directions, tables});
  }

  void sweep() {
    Sweeps<T> sweeps{tracks_, plan_.chunk, ceil_div(tracks_.chains.steps, plan_.chunk),
                     {},      {},          false};
    const auto launch = [&] {
      at::native::aten_ops_chain_sweep_stub(operands_.device().type(), operands_.device(),
                                            AnySweeps{sweeps});
    };
    if (sweeps.chunks > 1) {
      const int64_t entries = tracks_.count() * sweeps.chunks * states_;
      sweeps.transfers = new_store(entries * states_, kIsBest<T>);
      sweeps.boundaries = new_store(entries, kIsBest<T>);
      sweeps.finds_transfers = true;
      launch();
      run(operands_, Link<T>{sweeps});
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
    const at::Tensor indices = sums.new_empty(sums.sizes(), at::kLong);
    const Product<T> product{vectors.mutable_data_ptr<double>(), sums.mutable_data_ptr<double>(),
                             tracks_.count() * states_, indices.mutable_data_ptr<int64_t>(),
                             operands_.allocate<double>(tracks_.count())};
    run(operands_, Step<T>{tracks_, product, 0});
    for (int64_t position = 1; position < tracks_.chains.steps; ++position) {
      const at::Tensor table = factors_.select(2, tracks_.matrices.steps == 1 ? 0 : position - 1);
      if constexpr (kIsBest<T>) {
        multiply_best(sums, indices, vectors, table);
      } else {
        multiply_jets(sums, vectors, table);
      }
      run(operands_, Step<T>{tracks_, product, position});
    }
  }

  Operands& operands_;
  Tracks<T> tracks_;
  int64_t states_;
  ChainPlan plan_;
  double* shifts_;
  at::Tensor factors_;  // by part, group of tracks, step, state and state
};

}  // namespace aten_ops::native::chain
