#pragma once

#include <cstdint>
#include <functional>
#include <ostream>

#include "native/chain/Views.h"

namespace aten_ops::native::chain {

// A GPU thread stands for a state.
inline constexpr int kMaxResidentStates = 256;

struct ChainProblem {
  bool is_cuda;
  Chains chains;
  int directions;
  Matrices matrices;
};

enum class Strategy : uint8_t {
  Resident,  // a sweep for each track, with no launch between its steps
  Chunked,   // the same for each chunk of a track, at `states` times the work
  Stepped,   // a matrix product for each step of all tracks
};

struct ChainPlan {
  Strategy strategy;
  int64_t chunk;        // positions in a sweep
  int64_t trace_chunk;  // steps of a best path that one thread follows
  bool counts_by_product;
  int64_t count_chunk;  // rows in a part of the counts
};

// How many rows each matrix of transitions serves.
int64_t rows_per_matrix(const Chains& chains, const Matrices& matrices);

ChainPlan plan_chains(const ChainProblem& problem);

// A test may force one, on either device.
using ChainPlanner = std::function<ChainPlan(const ChainProblem&)>;

// The forced plan, or else that of plan_chains. Logs the choice.
ChainPlan choose_plan(const char* kernel, const ChainProblem& problem);

std::ostream& operator<<(std::ostream& out, const ChainPlan& plan);

}  // namespace aten_ops::native::chain
