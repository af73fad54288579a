#pragma once

#include "native/chain/Messages.h"
#include "native/core/Team.h"

// From the messages to the gradients: the marginals of the states, and the expected counts of the
// transitions.
namespace aten_ops::native::chain {

// For the transition out of a row.
template <typename T>
struct RowScale {
  T weight;  // the incoming gradient over the partition, or zero if no step follows
  bool is_in_product;
};

template <typename T>
struct Marginals {
  Chains chains;
  Messages<T> messages;
  Input grad;  // 1 if absent
  StateGradients gradients;
  RowScale<T>* scales;  // may be null
  Output log_marginals;

  int64_t lines() const { return chains.rows(); }
  int64_t width() const { return chains.states; }

  template <typename Team>
  C10_DEVICE void operator()(Team& team, int64_t row) const {
    const int64_t b = row / chains.steps;
    const int64_t t = row % chains.steps;
    const int64_t length = chains.length(b);
    const Messages<T> here = messages.at(row);
    const auto joint = remembered(team, chains.states, [&](int64_t j) { return here.joint(j); });
    // Each step divides by its own total, so what it shares with others of rounding cancels.
    const T total = T::add(team, t < length ? chains.states : 0, joint);
    const double g = grad.data == nullptr ? 1 : grad(b);
    const T inverse = total.inverse();
    const T scale = total.is_zero() ? T::zero() : T{inverse.mantissa * g, inverse.exponent};
    if constexpr (T::kOrder == 0) {
      log_marginals.write_row(team, row, chains.states,
                              [&](int64_t j) { return (joint(j) * inverse).log(); });
    }
    gradients.write(team, chains, b, t,
                    [&](int64_t j) { return (joint(j) * scale).factor(0).last(); });
    if (scales != nullptr && team.is_leader()) {
      scales[row] = {t + 1 < length ? scale : T::zero(), false};
    }
  }
};

// The rows that each matrix of transitions serves, in `parts` of `chunk` rows. A piece is one part
// of one matrix.
struct CountedRows {
  Matrices matrices;
  int64_t steps;
  int64_t depth;  // rows for each matrix
  int64_t parts;
  int64_t chunk;

  struct Piece {
    int64_t b, t;  // of the matrix
    int64_t first, stride, count;
  };

  constexpr int64_t pieces() const { return parts * matrices.count(); }

  C10_DEVICE Piece at(int64_t piece) const {
    const int64_t skipped = piece / matrices.count() * chunk;
    const int64_t b = piece % matrices.count() / matrices.steps;
    const int64_t t = piece % matrices.steps;
    const int64_t stride = matrices.steps == 1 ? 1 : steps;
    return {b, t, b * steps + t + skipped * stride, stride, std::min(chunk, depth - skipped)};
  }
};

// The count of i -> j is its weight times the sum over the rows of forward[i] * backward[j] *
// scale. That sum is a matrix product, for the rows whose factors are within these powers of two.
// Nothing overflows then, and underflow costs a term less than 2^-300 of the incoming gradient.
inline constexpr double kLargestCountFactor = 512 * kOctave;
inline constexpr double kLargestCountWeight = 200 * kOctave;
// A probability gets no further, unless its exponents are too large to be exact.
inline constexpr double kLargestCountExponent = 3 * kOctave;

template <int Order>
C10_DEVICE double as_count(const Weight<Order>& count, double largest_exponent) {
  const double exponent =
      choose(count.exponent > largest_exponent, largest_exponent, count.exponent);
  return count.mantissa.last() * power_of_two(exponent);
}

// Those of the first row of `messages`. Returns false, and writes nothing, if they are out of
// range.
template <typename Team, typename T>
C10_DEVICE bool write_count_factors(Team& team, int64_t states, const Messages<T>& messages,
                                    const T scale, double* lefts, double* rights, int64_t plane) {
  constexpr double kLargestExactExponent = 0x1p40 * kOctave;
  const Store<T> forward = messages.forward;
  const Store<T> backward = messages.at(1).backward;
  const double left_top = team.max(states, [&](int64_t i) { return forward[i].exponent; });
  const double right_top = team.max(states, [&](int64_t j) { return backward[j].exponent; });
  const bool is_safe = left_top + right_top + scale.exponent <= kLargestCountFactor &&
                       std::fabs(left_top) + std::fabs(right_top) < kLargestExactExponent &&
                       std::fabs(scale.mantissa.value()) < power_of_two(kLargestCountWeight);
  team.for_each(is_safe ? states : 0, [&](int64_t j) {
    forward[j].factor(left_top).store(lefts + j, plane);
    (backward[j] * scale).factor(-left_top).store(rights + j, plane);
  });
  return is_safe;
}

template <typename T>
struct CountFactors {
  int64_t states;
  CountedRows rows;
  Messages<T> messages;
  RowScale<T>* scales;
  double* left;  // by piece, row and state, like `right`
  double* right;
  int64_t plane;

  int64_t lines() const { return rows.pieces() * rows.chunk; }
  int64_t width() const { return states; }

  template <typename Team>
  C10_DEVICE void operator()(Team& team, int64_t line) const {
    double* const lefts = left + line * states;
    double* const rights = right + line * states;
    const auto piece = rows.at(line / rows.chunk);
    const int64_t index = line % rows.chunk;
    if (index >= piece.count || !certify(team, piece.first + index * piece.stride, lefts, rights)) {
      team.for_each(states, [&](int64_t j) {
        typename T::Factor{}.store(lefts + j, plane);
        typename T::Factor{}.store(rights + j, plane);
      });
    }
  }

  template <typename Team>
  C10_DEVICE bool certify(Team& team, int64_t row, double* lefts, double* rights) const {
    const T scale = scales[row].weight;
    if (scale.is_zero() ||
        !write_count_factors(team, states, messages.at(row), scale, lefts, rights, plane)) {
      return false;
    }
    if (team.is_leader()) {
      scales[row].is_in_product = true;
    }
    return true;
  }
};

// A line is a row of a piece's counts. It adds to the product what that has left out.
template <typename T>
struct Counts {
  int64_t states;
  CountedRows rows;
  Messages<T> messages;
  Field<T::kOrder> transitions;
  const RowScale<T>* scales;
  const double* products;  // by piece, state and state; may be null
  int64_t plane;
  Output counts;

  int64_t lines() const { return rows.pieces() * states; }
  int64_t width() const { return states; }

  template <typename Team>
  C10_DEVICE void operator()(Team& team, int64_t line) const {
    const auto piece = rows.at(line / states);
    const int64_t i = line % states;
    const bool is_any_left = products == nullptr || team.max(piece.count, [&](int64_t index) {
      const RowScale<T>& scale = scales[piece.first + index * piece.stride];
      return scale.is_in_product || scale.weight.is_zero() ? 0.0 : 1.0;
    }) > 0;
    counts.write_row(team, line, states, [&](int64_t j) {
      const T weight = T::of(transitions(piece.b, piece.t, i, j));
      if (weight.is_zero()) {
        return 0.0;
      }
      const bool uses_product = products != nullptr && weight.exponent <= kLargestCountWeight &&
                                !std::isnan(weight.mantissa.value());
      double count = 0;
      if (uses_product) {
        count = (weight.factor(0) * T::Sum::load(products + line * states + j, plane)).last();
      }
      return is_any_left || !uses_product ? count + direct(piece, weight, i, j, uses_product)
                                          : count;
    });
  }

  C10_DEVICE double direct(const CountedRows::Piece& piece, const T& weight, int64_t i, int64_t j,
                           bool uses_product) const {
    double count = 0;
    for (int64_t index = 0; index < piece.count; ++index) {
      const int64_t row = piece.first + index * piece.stride;
      const RowScale<T> scale = scales[row];
      if (!scale.weight.is_zero() && !(uses_product && scale.is_in_product)) {
        const T term =
            messages.at(row).forward[i] * weight * messages.at(row + 1).backward[j] * scale.weight;
        count += as_count(term, kLargestCountExponent);
      }
    }
    return count;
  }
};

}  // namespace aten_ops::native::chain
