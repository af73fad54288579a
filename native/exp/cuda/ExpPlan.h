#pragma once

#include <algorithm>
#include <ostream>

#include "native/core/IntMath.h"

namespace aten_ops::native::cuda {

inline constexpr int kMaxExpThreads = 256;
inline constexpr int kExpTeamThreads = 128;  // that a block's teams add up to, if they are small

// A thread holds a square tile of each matrix. `scalar_bytes` is the size of the compute type.
constexpr int exp_tile(int scalar_bytes) {
  return scalar_bytes == 4 ? 4 : 2;
}

// A team has a thread for each tile of a matrix. Sizes in shared memory count rows of tiles.
struct ExpPlan {
  int tiles;  // along a side
  int teams;  // in a block
  int pitch;
  int team_size_in_memory;
  int shared_bytes;

  constexpr int threads() const { return teams * tiles * tiles; }
};

constexpr ExpPlan plan_exponentials(int side, int scalar_bytes, bool is_dual) {
  const int tile = exp_tile(scalar_bytes);
  const auto tiles = static_cast<int>(ceil_div(side, tile));
  const int teams = std::max(kExpTeamThreads / (tiles * tiles), 1);
  // Odd sizes spread rows and teams over the banks. A lone thread multiplies in its registers.
  const int pitch = tiles | 1;
  // After the matrices come two vectors, with an entry for each line.
  const int size = (((tiles == 1 ? 1 : 2) * tiles * tile + 2) * pitch) | 1;
  return {.tiles = tiles,
          .teams = teams,
          .pitch = pitch,
          .team_size_in_memory = size,
          .shared_bytes = teams * size * tile * scalar_bytes * (is_dual ? 2 : 1)};
}

inline std::ostream& operator<<(std::ostream& out, const ExpPlan& plan) {
  return out << (plan.tiles == 1 ? "Thread" : "Team") << " tiles=" << plan.tiles << 'x'
             << plan.tiles << " teams=" << plan.teams << " shared_bytes=" << plan.shared_bytes;
}

}  // namespace aten_ops::native::cuda
