#pragma once

#include <cstring>
#include <vector>

#include "native/core/Parallel.h"
#include "native/core/PlanLog.h"
#include "native/cpu/rows/Panel.h"

namespace aten_ops::native::cpu::inline CPU_CAPABILITY {

template <typename Op, Direction Way, typename Stored = typename Op::opmath_t>
class TileRunner {
  using State = typename Op::State;
  using Loaded = Panel<Stored, Op::kInputs, Way>;
  static constexpr bool kWritesEarly = Op::kWritesRow && !Op::kWritesLate;
  static constexpr ThreadTeam kTeam{};

 public:
  TileRunner(const Op& op, const Rows& rows, const TilePlan& plan)
      : op_(op), rows_(rows), plan_(plan), line_(rows.dims[plan.tile_dim]), lines_(rows) {
    lines_.dims.erase(lines_.dims.begin() + plan.tile_dim);
  }

  void run() const {
    const int64_t tiles_per_line = ceil_div(line_.size, plan_.rows_per_tile);
    const int64_t tiles = lines_.count() * tiles_per_line;
    const auto run_tiles = [&](int64_t begin, int64_t end) {
      for (int64_t index = begin; index < end;) {
        const Line line{{lines_.locate(index / tiles_per_line)}, line_.strides, line_.size};
        for (int64_t row = index % tiles_per_line * plan_.rows_per_tile;
             row < line_.size && index < end; row += plan_.rows_per_tile, ++index) {
          const Line tile = line.take(row, plan_.rows_per_tile);
          if (!skip(tile)) {
            plan_.parts == 1 ? run_whole(tile) : run_split(tile);
          }
        }
      }
    };
    // Threads share out the tiles or, if those are few, each tile's parts. The inner parallel_for
    // is serial when it finds itself inside the outer one.
    if (tiles < plan_.parts && tiles < 4 * at::get_num_threads()) {
      run_tiles(0, tiles);
    } else {
      parallel_for(tiles, ceil_div(kGrainElements, plan_.rows_per_tile * rows_.length), run_tiles);
    }
  }

 private:
  // Finishes a tile of one row that need not be read, and tells whether it was one.
  bool skip([[maybe_unused]] const Line& tile) const {
    if constexpr (SkipsRows<Op>) {
      if (tile.count == 1 && (!Op::kWritesRow || rows_.steps[0] == 1) && !op_.reads(tile.first)) {
        if constexpr (Op::kWritesRow) {
          std::memset(tile.first.data[0], 0, rows_.length * c10::elementSize(rows_.dtypes[0]));
        } else {
          op_.store_unread(tile.first);
        }
        return true;
      }
    }
    return false;
  }

  [[gnu::flatten]] void run_whole(const Line& tile) const {
    const Loaded panel(tile, rows_, 0, rows_.length);
    for (int64_t i = 0; i < Loaded::slices_in(tile); ++i) {
      auto slice = panel.slice(i);
      const auto lanes = Loaded::lanes(tile, i);
      State state = op_.reduce(slice, kTeam, lanes);
      if constexpr (Op::kWritesLate) {
        op_.write(slice, state, lanes);
      } else {
        op_.store(state, lanes);
      }
    }
    if constexpr (Op::kWritesRow) {
      panel.write_back();
    }
  }

  template <typename Body>
  void for_each_part(const Line& tile, const Body& body) const {
    const int64_t shortest = rows_.length / plan_.parts;
    const int64_t longer = rows_.length % plan_.parts;
    parallel_for(plan_.parts, ceil_div(kGrainElements, tile.count * shortest),
                 [&](int64_t begin, int64_t end) {
                   for (int64_t part = begin; part < end; ++part) {
                     body(part, Loaded(tile, rows_, part * shortest + std::min(part, longer),
                                       shortest + (part < longer ? 1 : 0)));
                   }
                 });
  }

  void run_split(const Line& tile) const {
    const int64_t slices = Loaded::slices_in(tile);
    std::vector<State> states(plan_.parts * slices);
    for_each_part(tile, [&](int64_t part, const Loaded& panel) {
      for (int64_t i = 0; i < slices; ++i) {
        auto slice = panel.slice(i);
        states[part * slices + i] = op_.reduce(slice, kTeam, Loaded::lanes(tile, i));
      }
      if constexpr (kWritesEarly) {
        panel.write_back();
      }
    });
    for (int64_t i = 0; i < slices; ++i) {
      states[i] =
          op_.merge(Parts<State, typename Op::opmath_t>{&states[i], plan_.parts, slices}, kTeam);
      if constexpr (kWritesEarly) {
        op_.correct_split(states[i], Loaded::lanes(tile, i));
      }
      if constexpr (!Op::kWritesLate) {
        op_.store(states[i], Loaded::lanes(tile, i));
      }
    }
    if constexpr (Op::kWritesLate) {
      for_each_part(tile, [&](int64_t /*part*/, const Loaded& panel) {
        for (int64_t i = 0; i < slices; ++i) {
          op_.write(panel.slice(i), states[i], Loaded::lanes(tile, i));
        }
        panel.write_back();
      });
    }
  }

  const Op& op_;
  const Rows& rows_;
  TilePlan plan_;
  Batch::Dim line_;
  Batch lines_;
};

// Runs a row operator (see core/RowOp.h) on `rows`, whose dtypes count, and not the operator's own.
// In a row of fewer than `min_vectors_along` vectors, reducing across the lanes costs more than
// transposing.
template <typename Op>
void run_rows(const char* name, const Rows& rows, const Op& op, int64_t min_vectors_along = 2) {
  const TilePlan plan = plan_tiles(rows, kLanes<typename Op::opmath_t>, min_vectors_along);
  log_plan(name, plan, rows.count(), " x ", rows.length);
  if (plan.direction == Direction::Across) {
    TileRunner<Op, Direction::Across>(op, rows, plan).run();
    return;
  }
  // An operator that goes over a row twice to write it does so little else that a buffer would
  // double its time, and a row map is no heavier. So these are compiled for the 16-bit types too.
  constexpr bool kIsLean = Op::kWritesLate || (!Op::kReduces && !Op::kIsBulky);
  if constexpr (kIsLean && std::is_same_v<typename Op::opmath_t, float>) {
    if (rows.dtypes[0] == c10::kHalf && rows.dtypes[1] == c10::kHalf) {
      TileRunner<Op, Direction::Along, c10::Half>(op, rows, plan).run();
      return;
    }
    if (rows.dtypes[0] == c10::kBFloat16 && rows.dtypes[1] == c10::kBFloat16) {
      TileRunner<Op, Direction::Along, c10::BFloat16>(op, rows, plan).run();
      return;
    }
  }
  TileRunner<Op, Direction::Along>(op, rows, plan).run();
}

}  // namespace aten_ops::native::cpu::inline CPU_CAPABILITY
