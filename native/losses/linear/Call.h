#pragma once

#include <c10/core/Device.h>
#include <c10/core/ScalarType.h>

#include <optional>
#include <variant>

#include "native/core/Matrix.h"

// What the kernels of the linear losses are given. docs/linear_losses.md has the method.
//
// A token's target is set apart: its logit comes from a dot product, and its other logits are
// taken a tile at a time. A token whose target is ignored borrows a class in its place.
namespace aten_ops::native {

inline constexpr int kTileClasses = 192;

// Of the call's dtype, unless its place says otherwise.
struct AnyMatrix {
  void* data = nullptr;
  MatrixStrides strides{};

  template <typename T>
  C10_HOST_DEVICE Matrix<T> as() const {
    return {static_cast<T*>(data), strides};
  }
};

// Logits are after the softcap here, and drops after the temperature too. A call with shares has no
// entropy, and its moment is of share * (top - logit) instead.
struct TokenRecord {
  double target;        // its logit
  double target_slope;  // of the softcap
  double top;           // of the other classes
  double sum;           // of their exp(-drop)
  double moment;        // of their drop * exp(-drop)
  double mass;          // of their shares
};

// The last four of those, for one tile.
template <typename T>
struct alignas(4 * sizeof(T)) TileSums {
  T top;
  T sum;
  T moment;
  T mass;
};

// The logits' gradient is a matrix of weights, times a factor for each token, times one scale.
// A weight is slope * (exp(-drop) * (plain + entropy * drop) + shared * share).
template <typename T>
struct TokenFactors {
  T top;
  T plain;
  T entropy;
  T shared;
  T factor;
  T target_weight;    // rounded to the call's dtype
  T target_gradient;  // over the scale
  T is_active;        // 0 if every incoming gradient is
};

struct LinearCall {
  c10::Device device;
  c10::ScalarType dtype;
  int64_t tokens;
  int64_t classes;
  int64_t depth;
  AnyMatrix input;
  AnyMatrix weight;
  // In the compute type, with zeros up to a whole tile. Either may be null.
  const void* bias;
  const void* shares;
  const int64_t* targets;
  int64_t ignore_index;
  bool is_loss;  // then there is no entropy, and an ignored token has no results
  double temperature;
  std::optional<double> softcap;
  int32_t* chosen;  // each token's target, or the class that it borrows
  TokenRecord* records;
};

// Classes from `first`, which starts a tile.
struct ClassRange {
  int64_t first;
  int64_t count;

  constexpr bool holds(int64_t index) const { return first <= index && index < first + count; }
};

// Forward measures the tiles, and backward, which has `factors`, writes their weights. Each matrix
// starts at the first class, and has dense rows of whole tiles.
struct TileWork {
  ClassRange range;
  AnyMatrix logits;   // in the compute type, if they are given
  AnyMatrix weights;  // optional in forward
  AnyMatrix sums;     // of TileSums
  const void* factors;
};

// Arrays without a type have a number a token, in the compute type.
namespace stage {

// Starts the records.
struct FindTargets {};

// Adds tiles to the records. With `results`, they are the last.
struct MergeTiles {
  AnyMatrix sums;
  int64_t classes;
  std::array<void*, 4> results;
};

// Where a tile of kept weights has had to take a base of its own, brings all to the token's.
struct Rebase {
  AnyMatrix sums;
  int64_t classes;
  AnyMatrix kept;
};

// Those of the log-probability, the entropy, the logsumexp and the smoothing. Any may be null.
using Incoming = std::array<const void*, 4>;

// Bounds each token's gradient. Given the largest bound, it writes the factors and scales instead.
struct Weigh {
  Incoming incoming;
  bool uses_kept;
  const void* largest_share;
  double* bounds;
  const double* largest_bound;
  void* factors;
  void* scales;  // the scale, 0 and 1
};

// Writes the targets' weights, or else zeros in their place.
struct SetTargets {
  const void* factors;
  ClassRange range;
  AnyMatrix weights;
};

// scaled = factor * source
struct ScaleTokens {
  const void* factors;
  AnyMatrix source;
  AnyMatrix scaled;
  int64_t width;
};

// Into a gradient's rows of zeros: what weights^T scaled will miss of the targets' terms, by
// rounding.
struct MendTargets {
  ClassRange range;
  const void* factors;
  const void* scales;
  const int32_t* sorted;  // the chosen classes
  const int64_t* order;   // their tokens
  AnyMatrix source;
  AnyMatrix gradient;
  int64_t width;
};

// The input's gradient, from `sums`, which are weights times linear_weight in the compute type.
struct FinishInput {
  const void* factors;
  const void* scales;
  AnyMatrix sums;
  AnyMatrix gradient;
};

}  // namespace stage

struct LinearStage {
  std::variant<stage::FindTargets, stage::MergeTiles, stage::Rebase, stage::Weigh,
               stage::SetTargets, stage::ScaleTokens, stage::MendTargets, stage::FinishInput>
      work;
  int64_t width;  // about how many numbers a token takes
};

}  // namespace aten_ops::native
