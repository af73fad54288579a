#pragma once

#include "native/chain/Messages.h"
#include "native/core/Best.h"

// From the best predecessors to the best path. Following them is one load after another, so it is
// done in chunks of steps: across each chunk from every state, then from chunk to chunk, and then
// within each chunk.
namespace aten_ops::native::chain {

struct Backtrace {
  Chains chains;
  Messages<Best> messages;
  int64_t chunk;
  int64_t chunks;
  int64_t* jumps;  // by sequence, chunk and its last state: the last state of the chunk before
  int64_t* exits;  // by sequence and chunk: the path's last state in it, or -1

  C10_DEVICE int64_t before(int64_t b, int64_t t, int64_t state) const {
    return static_cast<int64_t>(messages.at(b * chains.steps + t).forward[state].index);
  }
};

struct JumpChunks {
  Backtrace trace;

  int64_t lines() const { return trace.chains.sequences * (trace.chunks - 1); }
  int64_t width() const { return trace.chains.states; }

  template <typename Team>
  C10_DEVICE void operator()(Team& team, int64_t line) const {
    const int64_t b = line / (trace.chunks - 1);
    const int64_t chunk = line % (trace.chunks - 1) + 1;
    const int64_t begin = chunk * trace.chunk;
    const int64_t end = std::min(begin + trace.chunk, trace.chains.length(b));
    team.for_each(trace.chains.states, [&](int64_t j) {
      int64_t state = j;
      for (int64_t t = end - 1; t >= begin; --t) {
        state = trace.before(b, t, state);
      }
      trace.jumps[(b * trace.chunks + chunk) * trace.chains.states + j] = state;
    });
  }
};

struct ChooseExits {
  Backtrace trace;
  Output scores;

  int64_t lines() const { return trace.chains.sequences; }
  int64_t width() const { return trace.chains.states; }

  template <typename Team>
  C10_DEVICE void operator()(Team& team, int64_t b) const {
    const Chains& chains = trace.chains;
    const Store<Best> last = trace.messages.at(b * chains.steps + chains.length(b) - 1).forward;
    const Best best = Best::add(team, chains.states, [&](int64_t j) { return last[j]; });
    scores.write_one(team, b, best.score);
    if (team.is_leader()) {
      int64_t state = best.score > -kInfinity<double> ? static_cast<int64_t>(best.index) : -1;
      for (int64_t chunk = trace.chunks - 1; chunk >= 0; --chunk) {
        const int64_t piece = b * trace.chunks + chunk;
        trace.exits[piece] = state;
        state = chunk > 0 && state >= 0 ? trace.jumps[piece * chains.states + state] : state;
      }
    }
  }
};

struct WritePaths {
  Backtrace trace;
  int64_t* paths;

  int64_t lines() const { return trace.chains.sequences * trace.chunks; }
  int64_t width() const { return 1; }

  template <typename Team>
  C10_DEVICE void operator()(Team& /*team*/, int64_t piece) const {
    const int64_t b = piece / trace.chunks;
    const int64_t begin = piece % trace.chunks * trace.chunk;
    const int64_t length = trace.chains.length(b);
    int64_t state = trace.exits[piece];
    for (int64_t t = std::min(begin + trace.chunk, trace.chains.steps) - 1; t >= begin; --t) {
      const bool is_on_path = t < length && state >= 0;
      paths[b * trace.chains.steps + t] = is_on_path ? state : -1;
      state = is_on_path && t > begin ? trace.before(b, t, state) : state;
    }
  }
};

}  // namespace aten_ops::native::chain
