#include "native/losses/linear/Plan.h"

#include <algorithm>

#include "native/core/IntMath.h"
#include "native/losses/linear/Call.h"

namespace aten_ops::native {
namespace {

using c10::SymInt;

constexpr int64_t kDefaultWorkspace = int64_t{2} << 30;
constexpr int64_t kLeastChunk = 4;  // in tiles, unless the workspace is too small for it

LinearForcing forcing() {
  const auto* forced = ForcedLinearPlanner::current();
  return forced == nullptr ? LinearForcing{} : (*forced)();
}

// In bytes. The first three are for one tile of all tokens.
struct Costs {
  SymInt weights;
  SymInt logits;
  SymInt sums;
  SymInt vectors;    // the bias and the shares, in the compute type
  SymInt per_token;  // backward's matrix in the shape of the input
  SymInt lent;       // by each kept tile
  SymInt tiles;
  // The tiles of the least chunk that keeps the matrix products near their peak, and of the one
  // beyond which they gain nothing.
  SymInt good_chunk;
  SymInt best_chunk;

  explicit Costs(const LinearProblem& problem) {
    const auto size = static_cast<int64_t>(c10::elementSize(problem.dtype));
    const int64_t wide = std::max<int64_t>(size, 4);
    const SymInt tokens = problem.tokens.max(1);
    weights = tokens * (kTileClasses * size);
    logits = tokens * (kTileClasses * wide);
    sums = tokens * (4 * wide);
    tiles = (problem.classes + (kTileClasses - 1)) / kTileClasses;
    vectors = tiles * (2 * kTileClasses * wide);
    per_token = tokens * ((problem.depth + 7) / 8 * 8) * wide;
    lent = problem.depth * (problem.may_borrow ? kTileClasses * size : 0);
    // Each chunk reads and writes the sums for the input's gradient. The CPU's stay in its cache.
    const SymInt good =
        problem.is_cpu ? (SymInt(8 << 20) / logits).max(4) : (SymInt(48 << 20) / weights).max(16);
    good_chunk = good.min(tiles);
    best_chunk = (problem.is_cpu ? good : good.max(44)).min(tiles);
    portable_ = size == wide ? weights : weights + logits;
  }

  // What backward needs for each tile of a chunk.
  const SymInt& backward(bool is_fused) const { return is_fused ? weights : portable_; }

  // What it leaves of the workspace. Without a given one, a call never lacks room.
  SymInt room(const LinearProblem& problem) const {
    return problem.workspace ? SymInt(*problem.workspace) - vectors
                             : (SymInt(kDefaultWorkspace) - vectors)
                                   .max(per_token + tiles.min(kLeastChunk) * (portable_ + sums));
  }

 private:
  SymInt portable_;
};

}  // namespace

SymInt least_workspace(const LinearProblem& problem, const std::optional<SymInt>& kept) {
  const Costs costs(problem);
  const SymInt tiles = kept.value_or(0) / kTileClasses;
  const SymInt forward = costs.logits + tiles.max(1) * costs.sums;
  return costs.vectors + tiles * costs.weights +
         (kept ? forward.max(costs.per_token + costs.backward(false)) : forward);
}

SymInt plan_kept(const LinearProblem& problem) {
  // Kept weights need more range than float16 has.
  if (problem.dtype == c10::kHalf) {
    return 0;
  }
  const Costs costs(problem);
  const auto room_beside = [&](const SymInt& tiles) {
    return costs.room(problem) - (tiles * costs.weights).max(costs.backward(false));
  };
  const auto fitting_backward = [&](const SymInt& tiles) {
    return (room_beside(tiles) - costs.per_token).max(0) / costs.weights;
  };
  SymInt chunk = costs.good_chunk;
  SymInt backward_chunk = chunk;
  // These move the count by a few tiles, and their nested quotients would take sympy minutes.
  if (!costs.per_token.is_symbolic() && !costs.tiles.is_symbolic()) {
    // A larger chunk leaves less room to keep, and pays where many tiles are recomputed anyway.
    const SymInt missing =
        costs.tiles - (costs.room(problem) - costs.per_token).max(0) / costs.weights;
    chunk = (missing.max(0) / 4).max(chunk).min(costs.best_chunk);
    // A borrowed chunk leaves a small one in the workspace, as backward may be asked for less.
    const bool borrows = fitting_backward(chunk) * costs.lent >= chunk * costs.weights;
    backward_chunk = borrows ? chunk.min(kLeastChunk) : chunk;
  }
  const SymInt in_forward = room_beside(chunk).max(0) / (costs.weights + costs.sums);
  const SymInt in_backward = fitting_backward(backward_chunk);
  // On tensor cores, the product of so few tokens takes less time than mending the targets' terms.
  constexpr int64_t kFewTokens = 512;
  const bool is_cheap =
      !problem.is_cpu && problem.dtype == c10::kBFloat16 && !forcing().keeps_for_few_tokens;
  const SymInt most = is_cheap ? (problem.tokens / kFewTokens).min(1) * costs.tiles : costs.tiles;
  return in_forward.min(in_backward).min(most) * kTileClasses;
}

std::ostream& operator<<(std::ostream& out, const LinearPlan& plan) {
  return out << (plan.is_fused ? "Fused" : "Portable") << (plan.borrows ? " borrowing" : "")
             << " chunk=" << plan.chunk << " merged=" << plan.merged;
}

LinearPlan plan_linear(const LinearProblem& problem, int64_t kept, bool can_fuse,
                       bool is_backward) {
  // Forward alone gains nothing from more.
  constexpr int64_t kSumsBytes = 40 << 20;
  const Costs costs(problem);
  LinearPlan plan{
      .is_fused = can_fuse && !forcing().is_portable, .chunk = 0, .merged = 0, .borrows = false};
  const int64_t kept_tiles = kept / kTileClasses;
  const int64_t tiles = costs.tiles.expect_int();
  const int64_t sums = costs.sums.expect_int();
  const int64_t logits = costs.logits.expect_int();
  const int64_t room = (costs.room(problem) - costs.weights * kept_tiles).expect_int();
  const int64_t merged = std::clamp(std::min(kSumsBytes, room - logits) / sums, int64_t{1},
                                    plan.is_fused ? tiles : std::max<int64_t>(room / 2 / sums, 1));
  const int64_t fitting = is_backward ? (room - costs.per_token.expect_int()) /
                                            costs.backward(plan.is_fused).expect_int()
                                      : (room - std::max(merged, kept_tiles) * sums) / logits;
  const int64_t lent = kept_tiles < tiles
                           ? (costs.lent * kept_tiles / costs.backward(plan.is_fused)).expect_int()
                           : 0;

  plan.borrows = lent > std::max<int64_t>(fitting, 0);
  plan.chunk =
      std::clamp(std::max(fitting, lent), int64_t{1}, costs.best_chunk.expect_int()) * kTileClasses;
  plan.merged = std::min(merged, tiles) * kTileClasses;
  return plan;
}

}  // namespace aten_ops::native
