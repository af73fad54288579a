#include <vector>

#include "native/chain/Work.h"
#include "native/chain/cpu/Kernels.h"
#include "native/core/IntMath.h"
#include "native/core/Parallel.h"
#include "native/cpu/Convert.h"
#include "native/cpu/FlushDenormals.h"
#include "native/cpu/Math.h"
#include "native/cpu/SimdTeam.h"
#include "native/cpu/Vec.h"

namespace aten_ops::native::cpu::inline CPU_CAPABILITY {
namespace {

using namespace chain;
using V = Vec<double>;

// Calls body.operator()<Vectors>(first) for blocks of whole vectors that cover the columns. The
// last may overlap the one before.
template <int Vectors, typename Body>
void for_each_block(int64_t columns, int64_t first, const Body& body) {
  constexpr int64_t kWidth = Vectors * kLanes<double>;
  for (; first + kWidth <= columns; first += kWidth) {
    body.template operator()<Vectors>(first);
  }
  if constexpr (Vectors > 1) {
    for_each_block<Vectors / 2>(columns, first, body);
  } else if (first < columns) {
    body.template operator()<1>(columns - kWidth);
  }
}

// sums[j] = the sum over i of x[i] * matrix[i, j], where add(x, entry, sum) adds a term.
template <typename S, typename Add>
void multiply_by_blocks(const StepProduct<S>& product, const double* matrix, int64_t states,
                        double zero, const Add& add) {
  for_each_block<8>(states, 0, [&]<int Vectors>(int64_t first) {
    std::array<V, Vectors> sums;
    sums.fill(V(zero));
    for (int64_t i = 0; i < states; ++i) {
      const double* row = matrix + i * states + first;
      unrolled<Vectors>([&](auto v) {
        sums[v] = add(V(product.factors[i]), V::loadu(row + v * kLanes<double>), sums[v]);
      });
    }
    unrolled<Vectors>([&](auto v) { sums[v].store(product.sums + first + v * kLanes<double>); });
  });
}

void multiply_vectorised(const StepProduct<SumProduct<0>>& product, const double* matrix,
                         int64_t states) {
  multiply_by_blocks(product, matrix, states, 0, [](const V& x, const V& factor, const V& sum) {
    return at::vec::fmadd(x, factor, sum);
  });
}

void multiply_vectorised(const StepProduct<MaxPlus>& product, const double* matrix,
                         int64_t states) {
  multiply_by_blocks(
      product, matrix, states, -kInfinity<double>,
      [](const V& x, const V& score, const V& best) { return Max{}(best, x + score); });
}

template <typename S>
void multiply(const StepProduct<S>& product, const Tables<S>& table) {
  using T = typename S::Value;
  if constexpr (T::kOrder == 0) {
    if (table.states >= kLanes<double>) {
      multiply_vectorised(product, table.factors, table.states);
      return;
    }
  }
  for (int64_t j = 0; j < table.states; ++j) {
    const auto sum = table.column_sum(
        [&](int64_t i) { return T::Factor::load(product.factors + i, product.plane); }, j);
    S::keep_sum(product, j, sum);
  }
}

template <typename S>
[[gnu::flatten]] void run_sweeps(const Sweeps<S>& sweeps, int64_t begin, int64_t end) {
  using T = typename S::Value;
  const FlushDenormals flush;
  const SimdTeam team;
  const int64_t states = sweeps.tracks.chains.states;
  // The factors, the sums, and two rows for the messages that no track keeps.
  const int64_t size = Store<T>::kWords * states;
  std::vector<double> scratch(4 * size);
  double shift = 0;
  const StepProduct<S> product{scratch.data(), &scratch[size], states, &shift};
  const auto spare = [&](int64_t position) {
    return Store<T>{&scratch[(2 + position % 2) * size], states, false};
  };

  for (int64_t index = begin; index < end; ++index) {
    const Sweep<S> sweep = sweeps.at(index);
    if (sweep.is_empty()) {
      continue;
    }
    const Track<S>& track = sweep.track;
    Store<T> previous =
        sweep.fills_track() && sweep.opens_track ? track.messages(sweep.first) : spare(sweep.first);
    team.for_each(states, [&](int64_t j) { previous.set(j, sweep.initial(j)); });
    for (int64_t position = sweep.first + 1; position < sweep.end; ++position) {
      const Tables<S> table = track.table(position);
      const Store<T> next = sweep.fills_track() ? track.messages(position) : spare(position);
      // These arrive during the product. The processor does not foresee rows that have gaps.
      team.prefetch(track.emissions(position).data, states);
      team.prefetch(next.data, states);
      product.begin(team, states, previous);
      multiply(product, table);
      S::finish_step(team, product, table, previous, track.emissions(position), next);
      previous = next;
    }
    team.for_each(sweep.fills_track() ? 0 : states,
                  [&](int64_t j) { sweep.result.set(j, previous[j]); });
  }
}

}  // namespace

void chain_sweep(c10::Device /*device*/, const AnySweeps& sweeps) {
  std::visit(
      [](const auto& each) {
        const int64_t entries = each.chunk * each.tracks.chains.states;
        parallel_for(each.count(), ceil_div(kGrainElements / 8, entries),
                     [&](int64_t begin, int64_t end) { run_sweeps(each, begin, end); });
      },
      sweeps.value);
}

}  // namespace aten_ops::native::cpu::inline CPU_CAPABILITY
