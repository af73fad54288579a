#pragma once

#include "dispatch/Types.h"
#include "native/core/PlanLog.h"
#include "native/cuda/Workspace.h"
#include "native/products/cuda/ThinKernel.cuh"
#include "native/products/cuda/TiledKernel.cuh"

namespace aten_ops::native::cuda {

// Runs a Reduction over all its outputs, or over those that `redo_flags` leave to it.
template <typename Reduction>
void launch_direct(const MatrixProducts& products, const DeviceLimits& limits,
                   const RedoFlags& redo_flags = {}) {
  using State = typename Reduction::State;
  const int64_t count = products.count();
  const ProductShape shape = Reduction::shape(products.shape);
  const Reduction first{products[0]};
  const DirectPlan plan =
      plan_direct({count, shape, sizeof(typename Reduction::T), first.left_strides(),
                   first.right_strides(), first.out_strides()},
                  limits);
  log_plan("direct", plan, count, " of ", shape);
  const int parts = plan.split.parts;
  const Workspace<State> partials(parts > 1 ? parts * count * shape.m * shape.n : 0);
  const DirectWork<State> work{DeviceProducts(products), redo_flags,       shape,
                               IndexDigit(parts),        plan.split.depth, partials.get()};
  const auto run = [&](auto kernel, int64_t blocks, const auto&... arguments) {
    launch(kernel, products.device,
           {.blocks = blocks, .threads = kDirectThreads, .overlaps_previous = true}, work,
           arguments...);
  };

  if (plan.is_tiled) {
    const TileGrid grid(shape);
    const int64_t tiles = grid.blocks(count) * parts;
    // An odd stride spreads a band or a column of flags over the blocks.
    const int64_t resident = limits.multiprocessors * kTiledBlocksPerMultiprocessor<Reduction> - 1;
    const int64_t most = kMayTakeSeveralTiles<Reduction> && redo_flags.flags != nullptr
                             ? std::max<int64_t>(resident, 1)
                             : tiles;
    run(tiled_kernel<Reduction>, std::min(tiles, most), grid, tiles);
  } else {
    const ThinGrid grid(ceil_div(shape.m, plan.rows), ceil_div(shape.n, plan.columns),
                        plan.goes_down, {plan.lanes, plan.is_lengthwise});
    dispatch_width<1, kPatch>(plan.rows, [&]<int Rows>() {
      dispatch_width<1, kPatch>(plan.columns, [&]<int Columns>() {
        run(thin_kernel<Reduction, Rows, Columns>, grid.blocks(count) * parts, grid);
      });
    });
  }
  if (parts > 1) {
    constexpr int kPartsPerLane = 8;
    const Lanes lanes(ceil_power_of_two(ceil_div(parts, kPartsPerLane)), /*adjacent=*/false);
    const ThinGrid grid(shape.m, shape.n, /*down=*/false, lanes);
    run(merge_kernel<Reduction>, grid.blocks(count), grid);
  }
}

}  // namespace aten_ops::native::cuda
