#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <ostream>

#include "native/core/Forced.h"
#include "native/cuda/DeviceLimits.h"
#include "native/cuda/Geometry.h"

namespace aten_ops::native::cuda {

enum class RowStrategy : uint8_t {
  Registers,     // few short rows without gaps: a warp, or a part of one, loads a row itself
  Packed,        // short rows without gaps: a block copies many of them as one span
  SubWarp,       // a warp, or a part of one, holds a row
  Block,         // a block holds a row
  Cluster,       // the blocks of a cluster hold a row
  Split,         // many blocks share a row, and read it twice if they write it late
  Columns,       // any strides: adjacent threads take adjacent rows
  SplitColumns,  // the same, with many blocks along each row
};

// In the order in which plan_rows tries them.
inline constexpr std::array kRowStrategies{
    RowStrategy::Registers, RowStrategy::Packed, RowStrategy::SubWarp, RowStrategy::Block,
    RowStrategy::Cluster,   RowStrategy::Split,  RowStrategy::Columns, RowStrategy::SplitColumns};

enum class RowLayout : uint8_t {
  Dense,       // elements are adjacent, and each row starts where the last one ends
  Adjacent,    // elements are adjacent
  Lengthwise,  // strided, but the output (else the input) is closer along rows than across
  Crosswise,   // strided, and closer across rows, as along an outer dimension
};

struct RowProblem {
  int64_t rows;
  int64_t length;
  RowLayout layout;
  int64_t rows_in_line;       // the size of the fastest dimension across the rows
  int inputs;                 // that have a value per element
  int input_bytes;            // of one element
  int output_bytes;           // of one element; 0 if the result is one value a row
  bool writes_late;           // whether writing a row needs its reduction
  bool is_aligned = true;     // whether the first row starts on a pack in each operand
  bool has_overhead = false;  // see RowOp
};

struct RowPlan {
  RowStrategy strategy;
  int threads;  // per block
  int threads_per_row;
  int rows_per_block;
  int64_t blocks_per_row;
  int elements_per_block;  // of one row
  int shared_bytes;
  bool sums_runs = false;  // whether a thread adds up adjacent elements, not interleaved packs
};

// What one thread of the Packed kernel can hold: packs if they divide the row, else elements.
inline constexpr int kPackedPacks = 4;
constexpr int longest_run(int inputs, int input_bytes) {
  if (input_bytes == 8) {
    return inputs == 1 ? 13 : 9;
  }
  return inputs * input_bytes == 2 ? 25 : 17;
}
inline constexpr int kPackedThreads = 128;
// The packs that a thread of the Registers kernel can hold.
inline constexpr int kSubWarpPacks = 8;
// In a cache line.
inline constexpr int kLinePacks = 8;

// A thread of the Columns kernel holds one long piece of a row, or this many short rows.
inline constexpr int kShortRowsPerThread = 4;
inline constexpr int kColumnThreads = 256;

// The elements that one thread of the Columns kernel can hold, per input: 32 registers in all.
constexpr int column_capacity(int inputs, int input_bytes) {
  return 32 / (inputs * (input_bytes > 4 ? 2 : 1));
}

// The elements in a pack: the wider of input and output fills the widest load.
constexpr int pack_width(int input_bytes, int output_bytes) {
  return kPackBytes / (input_bytes > output_bytes ? input_bytes : output_bytes);
}

// For adjacent elements, the order of a row's sums follows from its length and types alone. So its
// bits do not depend on the other rows.
RowPlan plan_rows(const RowProblem& problem, const DeviceLimits& limits);

// The best plan with the given strategy, if that strategy can run the problem at all.
std::optional<RowPlan> plan_rows_as(RowStrategy strategy, const RowProblem& problem,
                                    const DeviceLimits& limits);

using RowPlanner = std::function<RowPlan(const RowProblem&, const DeviceLimits&)>;
using ForcedRowPlanner = Forced<RowPlanner>;

// What a launcher calls: plan_rows, unless a planner is forced. Logs the choice.
RowPlan choose_row_plan(const char* kernel, const RowProblem& problem, const DeviceLimits& limits);

std::ostream& operator<<(std::ostream& out, RowStrategy strategy);
std::ostream& operator<<(std::ostream& out, const RowProblem& problem);
std::ostream& operator<<(std::ostream& out, const RowPlan& plan);

}  // namespace aten_ops::native::cuda
