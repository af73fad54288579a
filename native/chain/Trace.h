#pragma once

#include "native/chain/Arcs.h"
#include "native/chain/Best.h"
#include "native/core/Noise.h"

// From the forward messages to paths: going back, each state chooses its predecessor. That is one
// step after another, so chunks of steps first guess at once, each from a state of its own a few
// steps later. Paths that have met stay together, so few guesses need mending, and only until then.
namespace aten_ops::native::chain {

// A Choice ranks the candidates by key(term, top, ...), where `top` is their highest level(). The
// lowest state whose key is within kSlack of the highest wins.
struct BestChoice {
  using Value = Best;
  static constexpr double kSlack = 0;

  static C10_DEVICE double level(const Best& term) { return term.level(); }

  C10_DEVICE double key(const Best& term, double top, int64_t /*path*/, int64_t /*entry*/) const {
    return term.factor(top).value();
  }
};

// The Gumbel-max trick. The noise belongs to a step and a candidate, and not to the state that
// chooses, so paths meet soon.
struct RandomChoice {
  using Value = Weight<0>;
  // A key is computed twice, and the two may round differently.
  static constexpr double kSlack = 1e-12;

  const int64_t* seeds;  // by path

  static C10_DEVICE double level(const Value& term) {
    return choose(term.mantissa.value() < kInfinity<double>, term.exponent, kInfinity<double>);
  }

  C10_DEVICE double key(const Value& term, double top, int64_t path, int64_t entry) const {
    const double exponential = -Value{{{random_uniform(seeds[path], entry)}}, 0}.log();
    return Value{{{term.mantissa.value() / exponential}}, term.exponent - top}.log();
  }
};

// A line is a chunk of a path while guessing, and a whole path while mending.
template <typename Choice, typename Arcs>
struct Trace {
  using T = typename Choice::Value;

  Chains chains;
  Messages<T> messages;
  Arcs arcs;
  Choice choice;
  int64_t paths_per_sequence;
  int64_t chunk;
  bool mends;
  int64_t* paths;
  int64_t* sources = nullptr;  // by path and chunk: the state after it from which its guess came

  constexpr int64_t chunks() const { return (chains.steps + chunk - 1) / chunk; }
  int64_t lines() const { return chains.sequences * paths_per_sequence * (mends ? 1 : chunks()); }
  // A warp needs no barriers, which take longer than a few more candidates for each thread.
  int64_t width() const {
    return std::clamp<int64_t>(arcs.count(), 1, arcs.count() > 128 ? 256 : 32);
  }
  int64_t cost() const { return chunk * arcs.count() + chains.states; }

  template <typename Team>
  C10_DEVICE void operator()(Team& team, int64_t line) const {
    const int64_t index = mends ? line : line / chunks();
    const Path path{index, index / paths_per_sequence};
    const int64_t length = chains.length(path.b);
    int64_t* const states = paths + index * chains.steps;
    if (!mends) {
      const int64_t begin = line % chunks() * chunk;
      const int64_t end = std::min(begin + chunk, chains.steps);
      const int64_t last = std::min(end, length) - 1;
      team.for_each(end - begin, [&](int64_t i) { states[begin + i] = -1; });
      team.sync();
      if (last >= begin) {
        constexpr int64_t kRunUp = 12;
        int64_t t = std::min(last + kRunUp, length - 1);
        int64_t state = choose_last(team, path, t);
        for (; t > last; --t) {
          if (t == end && team.is_leader()) {
            sources[line] = state;
          }
          state = state < 0 ? state : choose_before(team, path, t - 1, state);
        }
        follow(team, path, {begin, last + 1}, state);
      }
    } else if (length > 0 && states[length - 1] < 0) {
      team.for_each(length - 1, [&](int64_t t) { states[t] = -1; });
    } else {
      // The team checks the last chunks that are left, and mends the last wrong one.
      constexpr int64_t kChecked = 32;
      for (int64_t left = (length - 1) / chunk; left > 0;) {
        const int64_t first = std::max<int64_t>(left - kChecked, 0);
        const double wrong = team.max(left - first, [&](int64_t i) {
          const bool differs =
              states[(first + i + 1) * chunk] != sources[index * chunks() + first + i];
          return differs ? static_cast<double>(i) : -1.0;
        });
        left = first + std::max<int64_t>(static_cast<int64_t>(wrong), 0);
        if (wrong >= 0) {
          const int64_t end = (left + 1) * chunk;
          follow(team, path, {end - chunk, end}, choose_before(team, path, end - 1, states[end]));
        }
      }
    }
  }

 private:
  struct Path {
    int64_t index;
    int64_t b;
  };

  // From `state` at the last of `steps`, until it meets what the path holds.
  template <typename Team>
  C10_DEVICE void follow(Team& team, Path path, Span steps, int64_t state) const {
    int64_t* const states = paths + path.index * chains.steps;
    for (int64_t t = steps.end - 1; state >= 0 && (!mends || state != states[t]);) {
      team.sync();
      if (team.is_leader()) {
        states[t] = state;
      }
      if (--t < steps.begin) {
        break;
      }
      state = choose_before(team, path, t, state);
    }
    team.sync();
  }

  C10_DEVICE Store<T> forward(Path path, int64_t t) const {
    return messages.at(path.b * chains.steps + t).forward;
  }

  template <typename Team>
  C10_DEVICE int64_t choose_last(Team& team, Path path, int64_t t) const {
    const Store<T> row = forward(path, t);
    return best_of(
        team, path, t, chains.states, [&](int64_t i) { return row[i]; },
        [](int64_t i) { return i; });
  }

  template <typename Team>
  C10_DEVICE int64_t choose_before(Team& team, Path path, int64_t t, int64_t next) const {
    const Store<T> row = forward(path, t);
    if (t > 0 && arcs.count() == chains.states) {
      team.prefetch(forward(path, t - 1).data, Store<T>::planes(row.is_packed) * chains.states);
    }
    int64_t chosen = -1;
    arcs.visit(path.b, t, false, [&](const auto& fan) {
      chosen = best_of(
          team, path, t, arcs.count(), [&](int64_t k) { return through(fan(k), row, next); },
          [&](int64_t k) { return fan(k).other(next); });
    });
    return chosen;
  }

  // -1 if no candidate is possible, or if one is NaN.
  template <typename Team, typename Term, typename State>
  C10_DEVICE int64_t best_of(Team& team, Path path, int64_t t, int64_t count, const Term& term,
                             const State& state) const {
    const double top = team.max(count, [&](int64_t k) { return Choice::level(term(k)); });
    if (!std::isfinite(top)) {
      return -1;
    }
    const auto key = [&](int64_t k) {
      return choice.key(term(k), top, path.index, t * chains.states + state(k));
    };
    if constexpr (Team::kIsSerial) {
      // Only plain maxima are vectorised.
      const double least = team.max(count, key) - Choice::kSlack;
      return static_cast<int64_t>(-team.max(count, [&](int64_t k) {
        const auto candidate = static_cast<double>(static_cast<int>(state(k)));
        return choose(key(k) >= least, -candidate, -kInfinity<double>);
      }));
    } else {
      return team.argmax(count, key, state);
    }
  }
};

}  // namespace aten_ops::native::chain
