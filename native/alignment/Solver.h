#pragma once

#include "native/alignment/LongNumbers.h"
#include "native/alignment/NodeStages.h"
#include "native/alignment/Tables.h"

namespace aten_ops::native::alignment {

// The loss and the posteriors of one sequence, for both devices, by a team (see core/Team.h). The
// CPU calls solve(). The GPU gives each step's part a team of its own, and has a faster sweep.
//
// All paths of CTC cross each frame once, so its moves go without their log_sum, which the loss
// adds afterwards. A frame's best class then has the exact weight 1.
template <typename Topology, typename Numbers>
class Solver {
  using T = typename Numbers::T;
  using Value = typename Numbers::Value;
  using Stored = typename Numbers::Stored;
  using Share = typename Numbers::Share;
  static constexpr int kLastState = Topology::kStates - 1;

 public:
  C10_DEVICE Solver(const LossCall& call, int64_t b, Stored* slots)
      : call_(call), b_(b), lattice_(call.all.each[b]), tables_(call, lattice_, slots) {}

  C10_DEVICE bool has_step(int step) const { return lattice_.has_paths() && step < lattice_.steps; }

  C10_DEVICE bool is_certified() const {
    return Numbers::is_certified(total(), lattice_.steps, is_unusual() != 0);
  }

  // Once the sweeps are done.
  C10_DEVICE bool has_posteriors() const {
    return call_.keeps_posteriors && is_unusual() == 0 && total().exponent > -kInfinity<Share> &&
           is_certified();
  }

  template <typename Team>
  C10_DEVICE void solve(Team& team) const {
    for (int step = 0; has_step(step); ++step) {
      weigh(team, step);
    }
    if (lattice_.has_paths()) {
      sweep<kForward>(team);
    }
    if (has_posteriors()) {
      sweep<kBackward>(team);
      for (int step = 0; has_step(step); ++step) {
        write_posteriors(team, step);
      }
    }
    finish(team);
  }

  // Stores the weights of a step's moves.
  template <typename Team>
  C10_DEVICE void weigh(Team& team, int step) const {
    const Cells cells = lattice_.live(step);
    const auto fill = [&](Stored& first, int count, const auto& move) {
      Numbers::weigh(team, count, &first, lattice_.steps, is_unusual(),
                     [&](int i) { return move(cells.first + i); });
    };
    Stored* const labels = tables_.labels(step);
    const Move<T> none{-kInfinity<T>};
    if constexpr (Topology::kIsTransducer) {
      const auto move = [&](int u, Field field) {
        if (step - u == lattice_.frames || (field == kLabel && u == lattice_.labels)) {
          return none;
        }
        const T* const record = call_.record_of<T>(b_, step - u, u);
        return Move<T>{record[field], record[kTop], record[kLogSum]};
      };
      fill(labels[cells.first], cells.count(), [&](int u) { return move(u, kLabel); });
      fill(tables_.blank(step, cells.first), cells.count(), [&](int u) { return move(u, kBlank); });
      write_guards(team, &tables_.blank(step, 0), cells);
    } else {
      const NodeRows scores = call_.all.scores;
      const int64_t row = scores.nodes(b_, step);
      const int* const classes = call_.all.labels_of(lattice_);
      const T top = call_.record_of<T>(b_, step)[kTop];
      const auto move = [&](int u) { return Move<T>{score_of<T>(scores, row, classes[u]), top}; };
      fill(labels[cells.first], cells.count(),
           [&](int u) { return u < lattice_.labels ? move(u) : none; });
      fill(tables_.blank(step, 0), 1, [&](int /*u*/) { return move(lattice_.labels); });
    }
    write_guards(team, labels, cells);
  }

  // The shares of a step's moves add up to the total. Dividing them by their own sum instead
  // cancels the roundings that all of them have gathered alike.
  template <typename Team>
  C10_DEVICE void write_posteriors(Team& team, int step) const {
    const Cells cells = lattice_.live(step);
    const Cells stays{lattice_.live(step + 1).first, cells.last};
    const Cells leaves{cells.first, std::min(cells.last, lattice_.labels - 1)};
    const auto through = [&](int state, int u, const Stored& move, int next) {
      return Numbers::load(tables_.states(kForward, step, state)[u]) * Numbers::load(move) *
             Numbers::load(tables_.states(kBackward, step + 1, state)[next]);
    };
    Stored* const labels = tables_.labels(step);
    const auto by_blank = [&](int64_t i) {
      const int u = stays.first + static_cast<int>(i);
      return through(0, u, tables_.blank(step, u), u);
    };
    const auto by_label = [&](int64_t i) {
      const int u = leaves.first + static_cast<int>(i);
      return through(kLastState, u, labels[u], u + 1);
    };
    const Share exponent = Numbers::exponent_for_shares(total(), [&] {
      return std::max(
          team.template max<Share>(stays.count(), [&](int64_t i) { return by_blank(i).exponent; }),
          team.template max<Share>(leaves.count(),
                                   [&](int64_t i) { return by_label(i).exponent; }));
    });

    // Each share replaces its move.
    const Share blanks = team.sum(stays.count(), [&](int64_t i) {
      const Share share = Numbers::share(by_blank(i), exponent);
      if constexpr (Topology::kIsTransducer) {
        Numbers::share_in((&tables_.blank(step, stays.first))[i]) = share;
      }
      return share;
    });
    const Share sum = blanks + team.sum(leaves.count(), [&](int64_t i) {
      return Numbers::share_in(labels[leaves.first + i]) = Numbers::share(by_label(i), exponent);
    });
    team.sync();
    const Share inverse = sum > 0 ? 1 / sum : 0;
    const auto of_label = [&](int u) {
      return leaves.contains(u) ? Numbers::share_in(labels[u]) : 0;
    };

    if constexpr (Topology::kIsTransducer) {
      team.for_each(cells.count(), [&](int64_t i) {
        const int u = cells.first + static_cast<int>(i);
        if (step - u < lattice_.frames) {
          T* const record = call_.record_of<T>(b_, step - u, u);
          const Share blank = stays.contains(u) ? Numbers::share_in(tables_.blank(step, u)) : 0;
          record[kBlank] = static_cast<T>(blank * inverse);
          record[kLabel] = static_cast<T>(of_label(u) * inverse);
        }
      });
    } else {
      const int* const places = call_.all.places + lattice_.column;
      const int* const ends = call_.all.group_ends + lattice_.column;
      T* const posteriors = call_.posteriors_of<T>(b_, lattice_, step);
      team.for_each(lattice_.groups, [&](int64_t group) {
        Share share = 0;
        for (int rank = group == 0 ? 0 : ends[group - 1], end = ends[group]; rank < end; ++rank) {
          share += places[rank] == lattice_.labels ? blanks : of_label(places[rank]);
        }
        posteriors[group] = static_cast<T>(share * inverse);
      });
    }
  }

  template <typename Team>
  C10_DEVICE void finish(Team& team) const {
    const double log_sums = team.sum(Topology::kIsTransducer ? 0 : lattice_.frames, [&](int64_t t) {
      return double{call_.record_of<T>(b_, static_cast<int>(t))[kLogSum]};
    });
    if (!team.is_leader()) {
      return;
    }
    const double whole = is_unusual() != 0 ? kNaN<double> : log_sums - Numbers::log(total());
    const double divisor = call_.is_per_label ? std::max(lattice_.labels, 1) : 1;
    // Only roundings take a probability past 1.
    const auto loss = static_cast<T>((call_.normalize && whole < 0 ? 0 : whole) / divisor);
    const bool is_impossible = loss == kInfinity<T>;
    static_cast<T*>(call_.losses)[b_] = is_impossible && call_.zero_infinity ? 0 : loss;
    if (call_.keeps_posteriors) {
      static_cast<T*>(call_.factors)[b_] = is_impossible      ? 0
                                           : std::isnan(loss) ? loss
                                                              : static_cast<T>(1 / divisor);
    }
  }

 private:
  C10_DEVICE int& is_unusual() const { return call_.all.each[b_].is_unusual; }

  C10_DEVICE Value total() const {
    return lattice_.has_paths()
               ? Numbers::load(tables_.states(kForward, lattice_.steps, 0)[lattice_.labels])
               : Value::zero();
  }

  template <typename Team>
  static C10_DEVICE void write_guards(Team& team, Stored* row, const Cells& cells) {
    if (team.is_leader()) {
      Numbers::store(row[cells.first - 1], Value::zero());
      Numbers::store(row[cells.last + 1], Value::zero());
    }
  }

  template <Direction Way, typename Team>
  C10_DEVICE void sweep(Team& team) const {
    constexpr int kAhead = Way == kForward ? 1 : -1;
    int boundary = Way == kForward ? 0 : lattice_.steps;
    for (int state = 0; state <= kLastState && team.is_leader(); ++state) {
      Stored* const row = tables_.states(Way, boundary, state);
      Numbers::store(row[lattice_.live(boundary).first], Value::one());
      write_guards(team, row, lattice_.live(boundary));
    }
    team.sync();
    const int* const classes = call_.all.labels_of(lattice_);
    for (int done = 0; done < lattice_.steps; ++done, boundary += kAhead) {
      const int step = Way == kForward ? boundary : boundary - 1;
      const Cells cells = lattice_.live(boundary + kAhead);
      const auto from = [&](int state) { return tables_.states(Way, boundary, state); };
      const auto to = [&](int state) { return tables_.states(Way, boundary + kAhead, state); };
      // Backward, a cell has the label before it.
      const Stored* const labels = tables_.labels(step) - (Way == kForward ? 0 : 1);
      const Stored* const blanks = &tables_.blank(step, 0);
      team.for_each(cells.count(), [&](int64_t i) {
        const int64_t u = cells.first + i;
        const auto by_label = [&](int64_t cell) {
          return Numbers::load(from(kLastState)[cell]) * Numbers::load(labels[cell]);
        };
        const Value by_blank =
            Numbers::load(from(0)[u]) * Numbers::load(blanks[Topology::kIsTransducer ? u : 0]);
        const Moves<Value> taken{by_blank, by_label(u)};
        const auto states =
            Topology::advance(taken, by_label(u - kAhead), classes[u - 1] != classes[u]);
        Numbers::store(to(0)[u], states[0].normalised());
        if constexpr (kLastState > 0) {
          Numbers::store(to(kLastState)[u], states[kLastState].normalised());
        }
      });
      for (int state = 0; state <= kLastState; ++state) {
        write_guards(team, to(state), cells);
      }
      team.sync();
    }
  }

  const LossCall& call_;
  int64_t b_;
  Lattice lattice_;
  Tables<Topology, Stored> tables_;
};

}  // namespace aten_ops::native::alignment
