#pragma once

#include <c10/macros/Macros.h>

#include <array>

// One step of a lattice (see Lattice.h), in any semiring: * extends a path, and + joins two. A cell
// takes its two moves, and passes what took the label on to the next cell. The backward recursion
// is the same on the mirrored lattice.
namespace aten_ops::native::alignment {

template <typename V>
struct Moves {
  V blank;
  V label;
};

// A cell has two states: about to emit the blank before its label, and about to emit that label.
struct Ctc {
  static constexpr bool kIsTransducer = false;
  static constexpr int kStates = 2;

  template <typename V>
  static C10_DEVICE std::array<V, 2> advance(const Moves<V>& taken, const V& passed, bool skips) {
    // A copy of the first state would keep GCC from vectorising. It computes the sum once.
    return {taken.blank + passed, taken.label + choose(skips, taken.blank + passed, taken.blank)};
  }
};

struct Transducer {
  static constexpr bool kIsTransducer = true;
  static constexpr int kStates = 1;

  template <typename V>
  static C10_DEVICE std::array<V, 1> advance(const Moves<V>& taken, const V& passed,
                                             bool /*skips*/) {
    return {taken.blank + passed};
  }
};

template <typename V, size_t States, typename Move>
C10_DEVICE Moves<V> take(const std::array<V, States>& states, const Moves<Move>& moves) {
  return {states[0] * moves.blank, states[States - 1] * moves.label};
}

template <typename Body>
void dispatch_topology(bool is_transducer, const Body& body) {
  is_transducer ? body.template operator()<Transducer>() : body.template operator()<Ctc>();
}

}  // namespace aten_ops::native::alignment
