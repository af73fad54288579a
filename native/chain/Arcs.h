#pragma once

#include "native/chain/Messages.h"

// The transitions of a step as arcs, for the stages that work without tables. A fan is the arcs
// that meet each state from the step before it or, backward, from the step after. Arcs have:
//
//   count()                              how many meet a state, at most
//   visit(b, t, is_backward, body)       calls body(fan) for those between steps t and t + 1
//
// fan(k) is the k-th arc of all states. It has `states`, the Span of those that it meets, and for
// each of them has(state), other(state) and weight(state).
namespace aten_ops::native::chain {

struct Span {
  int64_t begin;
  int64_t end;

  C10_DEVICE bool contains(int64_t index) const { return begin <= index && index < end; }
};

// Loads from such a span need not wait for its test.
struct AllStates {
  int64_t begin;
  int64_t end;

  C10_DEVICE bool contains(int64_t /*index*/) const { return true; }
};

template <typename T>
struct DenseArcs {
  Input scores;
  int64_t states;

  template <typename Scalar>
  struct Arc {
    AllStates states;
    int64_t k;
    const Scalar* scores;
    int64_t stride;

    C10_DEVICE bool has(int64_t /*state*/) const { return true; }
    C10_DEVICE int64_t other(int64_t /*state*/) const { return k; }
    C10_DEVICE T weight(int64_t state) const { return T::rough({{scores[state * stride]}}); }
  };

  constexpr int64_t count() const { return states; }

  // Whether the arcs of one state lie closer in memory than the k-th of all states.
  constexpr bool are_adjacent(bool is_backward) const {
    return scores.strides[is_backward ? 3 : 2] <= scores.strides[is_backward ? 2 : 3];
  }

  template <typename Body>
  C10_DEVICE void visit(int64_t b, int64_t t, bool is_backward, const Body& body) const {
    const int64_t of_state = scores.strides[is_backward ? 2 : 3];
    const int64_t of_arc = scores.strides[is_backward ? 3 : 2];
    scores.visit(b, t, [&, all = AllStates{0, states}]<typename Scalar>(const Scalar* matrix) {
      body([=](int64_t k) { return Arc<Scalar>{all, k, matrix + k * of_arc, of_state}; });
    });
  }
};

// Band k has the moves from each state i to i + offsets[k].
struct Offsets {
  int64_t* values = nullptr;  // from -states to states
  int64_t count = 0;
  int64_t reach = 0;  // from the lowest to the highest, with 0 among them

  // The states that have a neighbour at `distance`.
  static C10_DEVICE Span reaching(int64_t distance, int64_t states) {
    return {std::max<int64_t>(-distance, 0), std::min(states - distance, states)};
  }
};

// A stage that takes the host's offsets to the device as its own members, which a CUDA graph keeps.
struct WriteOffsets {
  std::array<int64_t, 64> values;
  int64_t count;
  int64_t* target;

  int64_t lines() const { return 1; }
  int64_t width() const { return count; }

  template <typename Team>
  C10_DEVICE void operator()(Team& team, int64_t /*line*/) const {
    team.for_each(count, [&](int64_t k) { target[k] = values[k]; });
  }
};

template <typename T>
struct BandArcs {
  Offsets offsets;
  int64_t states;
  int64_t sequences;  // 1 if all have the same bands
  Store<T> weights;   // by sequence, band and the state that a move leaves

  struct Arc {
    Span states;
    int64_t distance;
    Store<T> weights;

    C10_DEVICE bool has(int64_t state) const { return states.contains(state); }
    C10_DEVICE int64_t other(int64_t state) const { return state + distance; }
    C10_DEVICE T weight(int64_t state) const { return weights[state]; }
  };

  constexpr int64_t count() const { return offsets.count; }

  template <typename Body>
  C10_DEVICE void visit(int64_t b, int64_t /*t*/, bool is_backward, const Body& body) const {
    body([&](int64_t k) {
      const int64_t distance = is_backward ? offsets.values[k] : -offsets.values[k];
      const int64_t band = (sequences == 1 ? 0 : b) * offsets.count + k;
      return Arc{Offsets::reaching(distance, states), distance,
                 weights + (band * states + (is_backward ? 0 : distance))};
    });
  }
};

// Fills in the weights. A line is a band.
template <typename T>
struct ReadBands {
  Input scores;
  BandArcs<T> arcs;

  int64_t lines() const { return arcs.sequences * arcs.count(); }
  int64_t width() const { return arcs.states; }

  template <typename Team>
  C10_DEVICE void operator()(Team& team, int64_t line) const {
    team.for_each(arcs.states, [&](int64_t i) {
      arcs.weights.set(line * arcs.states + i,
                       T::of({{scores(line / arcs.count(), 0, line % arcs.count(), i)}}));
    });
  }
};

// What `arc` brings to `state` from `messages`.
template <typename Arc, typename T>
C10_DEVICE T through(const Arc& arc, const Store<T>& messages, int64_t state) {
  if (!arc.has(state)) {
    return T::zero();
  }
  return messages[arc.other(state)] * arc.weight(state);
}

// Calls use(state, sum) for each of `states`, and for some of them twice. round(r) gives a Span and
// a term(state). The sum is that of initial(state) and the terms whose Span has the state.
template <typename Team, typename Initial, typename Round, typename Use>
C10_DEVICE void sum_over_rounds(Team& team, Span states, const Initial& initial, int64_t rounds,
                                const Round& round, const Use& use) {
  using T = decltype(initial(0));
#ifdef __CUDACC__
  team.for_each(states.end - states.begin, [&](int64_t i) {
    T sum = initial(states.begin + i);
#pragma unroll 4
    for (int64_t r = 0; r < rounds; ++r) {
      const auto each = round(r);
      if (each.first.contains(states.begin + i)) {
        sum = sum + each.second(states.begin + i);
      }
    }
    use(states.begin + i, sum);
  });
#else
  // Only the innermost loop is vectorised. It reads one buffer and writes the other, so that its
  // last vector may overlap the one before.
  constexpr int64_t kBlock = 256;
  alignas(64) std::array<double, 2 * Store<T>::kWords * kBlock> memory;
  Store<T> sums{memory.data(), kBlock, false};
  Store<T> spare = sums + Store<T>::kWords * kBlock;
  for (int64_t first = states.begin; first < states.end; first += kBlock) {
    const int64_t count = std::min(kBlock, states.end - first);
    team.cover(0, count, [=](int64_t i) { sums.set(i, initial(first + i)); });
    for (int64_t r = 0; r < rounds; ++r) {
      const auto each = round(r);
      const int64_t begin = std::clamp<int64_t>(each.first.begin - first, 0, count);
      const int64_t end = std::clamp<int64_t>(each.first.end - first, begin, count);
      const auto keep = [=](int64_t i) { spare.set(i, sums[i]); };
      team.cover(0, begin, keep);
      team.cover(begin, end, [=](int64_t i) { spare.set(i, sums[i] + each.second(first + i)); });
      team.cover(end, count, keep);
      std::swap(sums.data, spare.data);
    }
    team.cover(0, count, [=](int64_t i) { use(first + i, sums[i]); });
  }
#endif
}

}  // namespace aten_ops::native::chain
