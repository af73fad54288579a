#pragma once

#include <array>
#include <functional>
#include <ostream>

#include "native/core/Forced.h"
#include "native/core/MatrixProducts.h"
#include "native/cuda/DeviceLimits.h"

namespace aten_ops::native::cuda {

inline constexpr int kPatch = 4;   // a thread holds kPatch x kPatch entries of a matrix,
inline constexpr int kBlock = 32;  // a warp kBlock x kBlock,
inline constexpr int kTile = 64;   // and a block of the Tiled kernel kTile x kTile
inline constexpr int kDirectThreads = 256;
inline constexpr int kMaxShallowDepth = 16;

enum class ProductStrategy : uint8_t {
  Shallow,  // a thread computes whole outputs, directly
  Small,    // one kernel, with whole matrices in shared memory
  Direct,   // the Thin or the Tiled kernel, for every output
  Tensor,   // a certified product on tensor cores, then Direct for the other outputs
};

inline constexpr std::array kProductStrategies{ProductStrategy::Shallow, ProductStrategy::Small,
                                               ProductStrategy::Direct, ProductStrategy::Tensor};

struct ProductProblem {
  int64_t count;
  ProductShape shape;
  int value_bytes;   // of the type to compute in
  bool may_certify;  // false for max_matmul
  bool has_record = false;
  bool has_short_offsets = true;  // of 31 bits, and one stride for the whole batch
};

// Backward follows the same plan, with Direct for Shallow, and Direct cannot read the record of a
// certified output. So whether a recorded product is certified does not depend on strides, and a
// larger count, as under vmap, never stops it from being so.
struct ProductPlan {
  ProductStrategy strategy;
  DeviceLimits limits;  // from which the plans of its kernels follow
};

ProductPlan plan_products(const ProductProblem& problem, const DeviceLimits& limits);
bool can_run(ProductStrategy strategy, const ProductProblem& problem, const DeviceLimits& limits);

using ProductPlanner = std::function<ProductPlan(const ProductProblem&, const DeviceLimits&)>;
using ForcedProductPlanner = Forced<ProductPlanner>;

// What a launcher calls: plan_products, unless a planner is forced. Logs the choice.
ProductPlan choose_product_plan(const char* kernel, const MatrixProducts& products,
                                bool may_certify, const DeviceLimits& limits);

// Whether the rows of a, b and out all consist of aligned vectors of kPatch entries.
bool is_made_of_vectors(const MatrixProducts& products);

// Whether the gradient of a, of a product that is not certified, goes to the Shallow kernel.
bool has_shallow_gradient(const MatrixProducts& products);

struct SmallPlan {
  int threads_per_item;
  int items_per_block;
  int plane_slots;  // the patches that one matrix takes up in shared memory, with padding
  int shared_bytes;
};

// A patch and a row of padding, which spreads adjacent patches over the banks.
inline constexpr int kSlotRows = kPatch + 1;
inline constexpr int kForwardPlanes = 2;
inline constexpr int kBackwardPlanes = 3;

constexpr int max_small_threads(int value_bytes) {
  return value_bytes == 4 ? 768 : 256;
}

SmallPlan plan_small(const ProductShape& shape, int value_bytes, int planes);

// With few outputs, several blocks share each sum, and a second kernel merges their parts.
struct Split {
  int parts;
  int64_t depth;  // of one part
};

struct DirectProblem {
  int64_t count;
  ProductShape shape;
  int value_bytes;
  MatrixStrides left;
  MatrixStrides right;
  MatrixStrides out;
};

struct DirectPlan {
  bool is_tiled;
  Split split;
  // For the Thin kernel:
  int rows = kPatch;  // of a thread's outputs: 1 or kPatch
  int columns = kPatch;
  int lanes = 1;               // the threads that share each sum
  bool is_lengthwise = false;  // whether those are adjacent
  bool goes_down = false;      // whether the next patch is the one below
};

// Of the Thin and the Tiled kernel, which need that many registers.
constexpr int direct_blocks_per_multiprocessor(int value_bytes) {
  return 8 / value_bytes;
}

DirectPlan plan_direct(const DirectProblem& problem, const DeviceLimits& limits);

// For max_matmul's backward, which scatters `rows` rows of `depth` outputs into `width` sums each.
struct ScatterPlan {
  int range;  // the sums of a row that one block holds
  Split split;
};

ScatterPlan plan_scatter(int64_t rows, int64_t width, int64_t depth, int sum_bytes,
                         const DeviceLimits& limits);

constexpr int max_factor_threads(int value_bytes) {
  return value_bytes == 4 ? 1024 : 256;
}

struct FactorPlan {
  int threads;
  Split split;  // in blocks of kBlock
};

FactorPlan plan_factors(int64_t count, const ProductShape& shape, int value_bytes,
                        const DeviceLimits& limits);

// How the Tensor strategy computes its forward product. All but the first are for float32.
enum class TensorRoute : uint8_t {
  Blocks,      // from stored factors, on mma.sync
  Warpgroups,  // the same on wgmma
  Tall,        // for a long M and a short K, whose factors of a are never stored
  Wide,        // that, transposed
  Deep,        // for a long K and a short M and N, whose factors are never stored
};

inline constexpr int kMaxShortSide = 2 * kBlock;
// The additions of blocks' products that a plain running sum takes. Each may round the same way.
inline constexpr int kCarryPeriod = 64;

TensorRoute plan_tensor_route(int64_t count, const ProductShape& shape, c10::ScalarType dtype,
                              const DeviceLimits& limits);

inline constexpr int kDeepBlocksPerMultiprocessor = 2;  // with more, its registers spill

// In blocks of kBlock.
Split plan_deep(int64_t count, int64_t depth, const DeviceLimits& limits);

// A block of the GEMM, in blocks of kBlock x kBlock.
struct GemmTile {
  int warps_down;
  int warps_across;
  int blocks_per_warp;  // one above the other

  constexpr int rows() const { return warps_down * blocks_per_warp; }
  constexpr int columns() const { return warps_across; }
  static constexpr int stages(int value_bytes) { return value_bytes == 4 ? 4 : 3; }
  constexpr int shared_bytes(int value_bytes) const {
    return stages(value_bytes) * (rows() + columns()) * kBlock * kBlock * value_bytes;
  }
};

inline constexpr GemmTile kSmallGemmTile{2, 2, 1};
inline constexpr GemmTile kLargeGemmTile{2, 2, 2};  // float32 only

struct GemmPlan {
  bool is_large;
  Split split;  // in blocks of kBlock
};

GemmPlan plan_gemm(int64_t count, const ProductShape& shape, int value_bytes,
                   const DeviceLimits& limits);

std::ostream& operator<<(std::ostream& out, ProductStrategy strategy);
std::ostream& operator<<(std::ostream& out, TensorRoute route);
std::ostream& operator<<(std::ostream& out, const ProductProblem& problem);
std::ostream& operator<<(std::ostream& out, const Split& split);
std::ostream& operator<<(std::ostream& out, const DirectPlan& plan);
std::ostream& operator<<(std::ostream& out, const GemmPlan& plan);

}  // namespace aten_ops::native::cuda
