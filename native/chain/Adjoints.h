#pragma once

#include "native/chain/Posterior.h"

// Reverse mode for results that are logarithms of messages. With F, B and e a state's forward
// message, backward message and emission, the gradient of log F is F c / e. The signed weights c
// obey the backward recursion, to which each step adds its own source. Likewise that of log B is B
// d / e, where d goes forward. A probability of e^-500 has a source that no plain number could
// hold.
namespace aten_ops::native::chain {

struct Adjoints {
  using T = Weight<0>;

  Chains chains;
  Messages<T> messages;
  Messages<T> adjoints;  // d and c, beside the same emissions
  // The incoming gradients: of the log-marginals, or else of either result of the filter.
  Input of_log_marginals;
  Input of_log_filtered;
  Input of_log_normalizers;

  int64_t lines() const { return chains.rows(); }
  int64_t width() const { return chains.states; }

  C10_DEVICE bool is_smoothed() const { return of_log_marginals.data != nullptr; }

  // Calls body(source), where source(j) is the gradient of the logarithm of a state's weight in the
  // row, before the row is normalised.
  template <typename Team, typename Body>
  C10_DEVICE void with_sources(Team& team, int64_t b, int64_t t, const Body& body) const {
    const int64_t row = b * chains.steps + t;
    const Messages<T> here = messages.at(row);
    const auto weight = [&](int64_t j) { return is_smoothed() ? here.joint(j) : here.forward[j]; };
    const T inverse = T::add(team, chains.states, weight).inverse();
    const Input& given = is_smoothed() ? of_log_marginals : of_log_filtered;
    const auto own = [&](int64_t j) { return weight(j).is_zero() ? 0 : given(b, t, 0, j); };
    double shared = of_log_normalizers(b, t) - team.sum(chains.states, own);
    if (t + 1 < chains.length(b) &&
        !messages.forward_total(team, chains.states, row + 1).is_zero()) {
      shared -= of_log_normalizers(b, t + 1);
    }
    body([&](int64_t j) {
      return weight(j).is_zero() ? 0 : own(j) + shared * (weight(j) * inverse).factor(0).value();
    });
  }
};

struct WriteSources : Adjoints {
  RowScale<T>* scales;

  template <typename Team>
  C10_DEVICE void operator()(Team& team, int64_t row) const {
    const int64_t b = row / chains.steps;
    const int64_t t = row % chains.steps;
    if (team.is_leader()) {
      scales[row] = {t + 1 < chains.length(b) ? T::one() : T::zero(), false};
    }
    if (t >= chains.length(b)) {
      return;
    }
    const Messages<T> here = messages.at(row);
    const Messages<T> target = adjoints.at(row);
    with_sources(team, b, t, [&](const auto& source) {
      team.for_each(chains.states, [&](int64_t j) {
        const T own = T{{{source(j)}}, 0}.normalised() * here.emissions[j];
        target.backward.set(j, (own * here.forward[j].inverse()).normalised());
        target.forward.set(
            j, is_smoothed() ? (own * here.backward[j].inverse()).normalised() : T::zero());
      });
    });
  }
};

struct WriteAdjointGradients : Adjoints {
  StateGradients gradients;

  template <typename Team>
  C10_DEVICE void operator()(Team& team, int64_t row) const {
    const int64_t b = row / chains.steps;
    const int64_t t = row % chains.steps;
    if (t >= chains.length(b)) {
      gradients.write(team, chains, b, t, [](int64_t /*j*/) { return 0.0; });
      return;
    }
    const Messages<T> here = messages.at(row);
    const Messages<T> adjoint = adjoints.at(row);
    with_sources(team, b, t, [&](const auto& source) {
      gradients.write(team, chains, b, t, [&](int64_t j) {
        const T both =
            here.forward[j] * adjoint.backward[j] + here.backward[j] * adjoint.forward[j];
        // A marginal's two messages both hold the emission.
        return (both * here.emissions[j].inverse()).factor(0).value() -
               (is_smoothed() ? source(j) : 0);
      });
    });
  }
};

}  // namespace aten_ops::native::chain
