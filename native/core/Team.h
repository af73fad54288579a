#pragma once

#include "native/core/Jet.h"
#include "native/core/Limits.h"

// A recursion over time is a series of stages, each written once for both devices. A stage has:
//
//   lines(), width()          how many independent lines there are, and about how long each is
//   cost()                    optional: the entries that a line visits, if they are many more
//   operator()(team, line)    the work of a line
//
// A team is one CPU thread, whose loops are vectorised, or some threads of a GPU block. It has the
// members of `SerialTeam`, and all of its threads call each of them together. An index goes to the
// same thread in every loop.
namespace aten_ops::native {

// One thread, with plain loops.
struct SerialTeam {
  static constexpr bool kIsSerial = true;

  C10_DEVICE bool is_leader() const { return true; }

  // Makes each member's writes visible to the others.
  C10_DEVICE void sync() const {}

  template <typename Body>
  C10_DEVICE void for_each(int64_t count, const Body& body) const {
    for (int64_t i = 0; i < count; ++i) {
      body(i);
    }
  }

  // Ignores NaN, and is -inf without terms.
  template <typename T = double, typename Term>
  C10_DEVICE T max(int64_t count, const Term& term) const {
    T top = -kInfinity<T>;
    for_each(count, [&](int64_t i) {
      const T each = term(i);
      top = each > top ? each : top;
    });
    return top;
  }

  // Of jets, or of plain numbers.
  template <typename Term>
  C10_DEVICE auto sum(int64_t count, const Term& term) const {
    decltype(term(0)) total{};
    for_each(count, [&](int64_t i) { total = total + term(i); });
    return total;
  }
};

}  // namespace aten_ops::native
