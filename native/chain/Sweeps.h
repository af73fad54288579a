#pragma once

#include "native/chain/Tables.h"

// A step of the recursion multiplies a vector of factors by a matrix of them. The two directions
// differ only in their tables and in the order of their rows, so both count positions: the steps,
// or the steps from the last one down.
//
// `S` is a semiring, SumProduct or MaxPlus. It has:
//
//   Value                       the type of a message
//   Scaling                     what a table needs besides its factors
//   packs(dtype)                whether the messages for results of that dtype are packed
//   kPacksEmissions             whether the emissions are packed in any case
//   new_scaling                 allocates that
//   read_emissions              of one row, whose shift it returns
//   shift_of                    gives the shift by which messages become factors
//   keep_sum, finish_step       the rest of a step whose vectors are in memory
//   share, advance              the two halves of a step that has a GPU thread for each state
namespace aten_ops::native::chain {

// The rows of one direction of one sequence.
template <typename T>
struct Route {
  int64_t b;
  bool is_backward;
  int64_t begin, end;  // the positions that are not padding
  Store<T> first_emissions, first_messages;
  int64_t pitch;

  // The forward ones come first.
  static C10_DEVICE Route of(const Chains& chains, const Messages<T>& all, int64_t index) {
    const bool is_backward = index >= chains.sequences;
    const int64_t b = is_backward ? index - chains.sequences : index;
    const int64_t length = chains.length(b);
    const Messages<T> first = all.at(b * chains.steps + (is_backward ? chains.steps - 1 : 0));
    return {b,
            is_backward,
            is_backward ? chains.steps - length : 0,
            is_backward ? chains.steps : length,
            first.emissions,
            is_backward ? first.backward : first.forward,
            is_backward ? -all.pitch : all.pitch};
  }

  C10_DEVICE Store<T> emissions(int64_t position) const {
    return first_emissions + position * pitch;
  }

  C10_DEVICE Store<T> messages(int64_t position) const { return first_messages + position * pitch; }
};

// The same with its tables.
template <typename S>
struct Track : Route<typename S::Value> {
  Tables<S> first_table;
  bool has_one_table;

  // Of the step that leads to `position`.
  C10_DEVICE Tables<S> table(int64_t position) const {
    return first_table.at(has_one_table ? 0 : position - 1);
  }
};

template <typename S>
struct Tracks {
  using T = typename S::Value;

  Chains chains;
  Messages<T> messages;
  Matrices matrices;
  Tables<S> tables;

  constexpr int64_t count() const { return messages.directions * chains.sequences; }

  C10_DEVICE Track<S> at(int64_t index) const {
    const Route<T> route = Route<T>::of(chains, messages, index);
    const int64_t matrix = (route.is_backward ? matrices.count() : 0) +
                           (matrices.sequences == 1 ? 0 : route.b * matrices.steps);
    return {route, tables.at(matrix), matrices.steps == 1};
  }
};

// A step's matrix product, for one track.
template <typename S>
struct StepProduct {
  using T = typename S::Value;

  double* factors;
  double* sums;
  int64_t plane;
  double* shift;  // the factors are weights over 2^shift

  C10_DEVICE StepProduct at(int64_t track, int64_t states) const {
    const int64_t offset = track * states;
    return {factors + offset, sums + offset, plane, shift + track};
  }

  template <typename Team>
  C10_DEVICE void begin(Team& team, int64_t states, const Store<T> previous) const {
    const double top = S::shift_of(team, states, previous);
    team.sync();
    if (team.is_leader()) {
      *shift = top;
    }
    team.for_each(states, [&](int64_t i) { previous[i].factor(top).store(factors + i, plane); });
  }
};

// All that comes between two matrix products, when one product serves a step of all tracks.
template <typename S>
struct Step {
  using T = typename S::Value;

  Tracks<S> tracks;
  StepProduct<S> products;
  int64_t position;

  int64_t lines() const { return tracks.count(); }
  int64_t width() const { return tracks.chains.states; }

  template <typename Team>
  C10_DEVICE void operator()(Team& team, int64_t line) const {
    const Track<S> track = tracks.at(line);
    if (position < track.begin || position >= track.end) {
      return;
    }
    const int64_t states = tracks.chains.states;
    const StepProduct<S> product = products.at(line, states);
    const Store<T> emissions = track.emissions(position);
    const Store<T> next = track.messages(position);
    if (position == track.begin) {
      team.for_each(states, [&](int64_t j) { next.set(j, emissions[j]); });
    } else {
      S::finish_step(team, product, track.table(position), track.messages(position - 1), emissions,
                     next);
    }
    product.begin(team, states, next);
  }
};

// The steps of a track from position `first`, whose messages are given, to just before `end`.
template <typename S>
struct Sweep {
  using T = typename S::Value;

  Track<S> track;
  int64_t first, end;
  Store<T> given;  // if absent, only the state `origin` is possible
  int64_t origin;
  Store<T> result;  // gets the last messages; if absent, the track gets all
  bool opens_track;

  C10_DEVICE bool is_empty() const { return first >= end; }
  C10_DEVICE bool fills_track() const { return result.data == nullptr; }

  C10_DEVICE T initial(int64_t j) const {
    if (given.data != nullptr) {
      return given[j];
    }
    return j == origin ? T::one() : T::zero();
  }
};

// Tracks in chunks of positions. With more than one chunk, there are three passes. Sweeps from each
// single state give a chunk's transfer matrix. JoinChunks multiplies those up to the messages at
// each chunk's end. Sweeps from there fill the tracks.
template <typename S>
struct Sweeps {
  using T = typename S::Value;

  Tracks<S> tracks;
  int64_t chunk;
  int64_t chunks;
  Store<T> transfers;   // by track, chunk, state and state
  Store<T> boundaries;  // by track, chunk and state
  bool finds_transfers;

  constexpr int64_t origins() const { return finds_transfers ? tracks.chains.states : 1; }
  constexpr int64_t count() const { return tracks.count() * chunks * origins(); }

  C10_DEVICE Sweep<S> at(int64_t index) const {
    const int64_t states = tracks.chains.states;
    const int64_t piece = index / origins();
    const int64_t origin = index % origins();
    const Track<S> track = tracks.at(piece / chunks);
    const int64_t low = piece % chunks * chunk;
    const int64_t end = std::min(low + chunk, track.end);
    const Store<T> result = finds_transfers ? transfers + index * states : Store<T>{};
    if (low <= track.begin) {
      // Nothing comes before, so one row of the transfer matrix is the boundary itself.
      return {track,  track.begin, origin == 0 ? end : 0, track.emissions(track.begin), 0,
              result, true};
    }
    const Store<T> given = finds_transfers ? Store<T>{} : boundaries + (piece - 1) * states;
    return {track, low - 1, low < end ? end : 0, given, origin, result, false};
  }
};

template <typename S>
struct JoinChunks {
  using T = typename S::Value;

  Sweeps<S> sweeps;

  int64_t lines() const { return sweeps.tracks.count(); }
  int64_t width() const { return sweeps.tracks.chains.states; }

  template <typename Team>
  C10_DEVICE void operator()(Team& team, int64_t line) const {
    const SerialTeam serial;
    const int64_t states = sweeps.tracks.chains.states;
    const Track<S> track = sweeps.tracks.at(line);
    const int64_t opening = track.begin / sweeps.chunk;
    for (int64_t chunk = opening; (chunk + 1) * sweeps.chunk < track.end; ++chunk) {
      const int64_t piece = line * sweeps.chunks + chunk;
      const Store<T> transfer = sweeps.transfers + piece * states * states;
      const Store<T> boundary = sweeps.boundaries + piece * states;
      team.for_each(states, [&](int64_t j) {
        const auto term = [&](int64_t i) {
          return boundary[i - states] * transfer[i * states + j];
        };
        boundary.set(j, chunk == opening ? transfer[j] : T::add(serial, states, term).normalised());
      });
      team.sync();
    }
  }
};

}  // namespace aten_ops::native::chain
