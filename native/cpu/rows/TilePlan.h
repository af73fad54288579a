#pragma once

#include <cstdint>
#include <ostream>

#include "native/core/Rows.h"

namespace aten_ops::native::cpu {

enum class Direction : uint8_t {
  Along,   // a vector holds adjacent elements of one row; every part is at least a vector long
  Across,  // a vector holds one element of each of several rows
};

// A tile is some adjacent rows. It is worked on in parts that fit the cache. Nothing here depends
// on the number of threads, so neither do the results.
struct TilePlan {
  Direction direction;
  int tile_dim;  // the batch dimension along which a tile's rows lie
  int64_t rows_per_tile;
  int64_t parts;
};

// `lanes` is the number of values in a vector. Rows of fewer than `min_vectors_along` vectors are
// transposed.
TilePlan plan_tiles(const Rows& rows, int64_t lanes, int64_t min_vectors_along);

// For rows that are at least a vector long.
TilePlan plan_along(const Rows& rows);

std::ostream& operator<<(std::ostream& out, const TilePlan& plan);

}  // namespace aten_ops::native::cpu
