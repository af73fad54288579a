#pragma once

#include <cstdint>
#include <functional>
#include <ostream>

#include "native/chain/Views.h"

namespace aten_ops::native::chain {

// A GPU thread stands for a state.
inline constexpr int kMaxResidentStates = 256;

// The sizes of the GPU's kernels for bands.
inline constexpr int kBandThreads = 512;
inline constexpr int kFewBands = 3;
inline constexpr int kMostBands = 8;

// Up to here, chain_posterior has a kernel of its own on the CPU.
inline constexpr int kMaxFewStates = 8;

struct ChainProblem {
  bool is_cuda;
  Chains chains;
  int directions;
  Matrices matrices;
  int order = 0;      // of the derivative
  int64_t bands = 0;  // 0 for matrices
  int64_t reach = 0;  // see Offsets
};

enum class Strategy : uint8_t {
  Resident,  // a sweep for each track, with no launch between its steps
  Chunked,   // the same for each chunk of a track, at `states` times the work
  Stepped,   // a matrix product for each step of all tracks
  Direct,    // without tables, and only for order 0
  Banded,    // on CUDA, a sweep for each tile of a track, with its bands in registers
};

struct ChainPlan {
  Strategy strategy;
  int64_t chunk;        // positions in a sweep
  int64_t trace_chunk;  // steps of a path that one team guesses
  bool counts_by_product;
  int64_t count_chunk;  // rows in a part of the counts
  int64_t block;  // states in a line of Direct or in a tile; less than all takes more launches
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
