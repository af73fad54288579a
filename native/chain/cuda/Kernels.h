#pragma once

#include "dispatch/ChainStubs.h"

namespace aten_ops::native::cuda {

ChainStageKernel chain_stage;
ChainSweepKernel chain_sweep;
ChainArcStageKernel chain_arc_stage;
ChainBandSweepKernel chain_band_sweep;
ChainMaxProductsKernel chain_max_products;

}  // namespace aten_ops::native::cuda
