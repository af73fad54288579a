#pragma once

#include "dispatch/Stub.h"

namespace aten_ops::native {

struct Rows;

namespace alignment {
struct AnyStage;
struct LossCall;
struct PathCall;
}  // namespace alignment

// Runs each line of a stage. See native/core/Team.h.
using LatticeStageKernel = void(c10::Device device, const alignment::AnyStage& stage);

// A row operator of native/alignment/RowOps.h.
using NodeRowsKernel = void(const Rows& rows, const alignment::LossCall& call);

// From the record to the losses and the posteriors. There is at least one sequence.
using SolveLatticesKernel = void(const alignment::LossCall& call);

// There is at least one sequence, and room for a frame.
using BestPathsKernel = void(const alignment::PathCall& call);

}  // namespace aten_ops::native

namespace at::native {

DECLARE_DISPATCH(aten_ops::native::LatticeStageKernel*, aten_ops_lattice_stage_stub)
DECLARE_DISPATCH(aten_ops::native::NodeRowsKernel*, aten_ops_measure_nodes_stub)
DECLARE_DISPATCH(aten_ops::native::NodeRowsKernel*, aten_ops_node_gradient_stub)
DECLARE_DISPATCH(aten_ops::native::SolveLatticesKernel*, aten_ops_solve_lattices_stub)
DECLARE_DISPATCH(aten_ops::native::BestPathsKernel*, aten_ops_best_paths_stub)

}  // namespace at::native
