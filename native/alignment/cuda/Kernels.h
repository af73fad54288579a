#pragma once

#include "dispatch/AlignmentStubs.h"

namespace aten_ops::native::cuda {

LatticeStageKernel lattice_stage;
NodeRowsKernel measure_nodes;
NodeRowsKernel node_gradient;
SolveLatticesKernel solve_lattices;
BestPathsKernel best_paths;

}  // namespace aten_ops::native::cuda
