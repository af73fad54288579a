#pragma once

#include <cstdint>
#include <functional>
#include <ostream>

#include "native/cuda/DeviceLimits.h"

namespace aten_ops::native::cuda {

inline constexpr int kMaxSamplingThreads = 256;

// The tokens that a thread handles at a time.
constexpr int batch_tokens(int element_bytes) {
  return element_bytes == 8 ? 8 : 16;
}

inline constexpr int kBatchesPerRound = 4;

// A block's shared memory has room for meetings, then for the search for a cut, and then for
// tokens.
inline constexpr int kMeetingBytes = 640;

// For logits that are computed in this many bytes.
constexpr int search_bytes(int opmath_bytes) {
  return opmath_bytes == 8 ? 20 * 1024 : 10 * 1024;
}

// Rows are no part of it, so that a row's bits do not depend on its batch.
struct SamplingProblem {
  int tokens;
  int element_bytes;
};

struct SamplingPlan {
  int blocks;  // of the cluster that has a row
  int threads;
  int part;        // tokens of a block
  bool is_staged;  // in shared memory, or else read again in each pass
  int shared_bytes;
};

SamplingPlan plan_sampling(const SamplingProblem& problem, const DeviceLimits& limits);

// With up to `blocks` blocks of `threads` threads.
SamplingPlan plan_sampling_as(int blocks, int threads, const SamplingProblem& problem,
                              const DeviceLimits& limits);

// A test may force one.
using SamplingPlanner = std::function<SamplingPlan(const SamplingProblem&, const DeviceLimits&)>;

std::ostream& operator<<(std::ostream& out, const SamplingPlan& plan);

}  // namespace aten_ops::native::cuda
