#pragma once

#include "native/core/MatrixProducts.h"
#include "native/cpu/rows/RunRows.h"

// Products whose vectors run along the sums, such as a dot product. Each output is then a row
// operator's result, with a row of a and a column of b as its inputs.
namespace aten_ops::native::cpu::inline CPU_CAPABILITY {

// Whether tiles would leave most lanes idle, or gather what lies dense along the sums. No such
// product has the intensity to be certified.
inline bool has_long_sums(const MatrixProducts& products) {
  constexpr int64_t kLeastDepth = 128;
  const auto [m, k, n] = products.shape;
  const bool is_dense = products.strides[kA].column == 1 && products.strides[kB].row == 1;
  return k >= kLeastDepth && (std::max(m, n) <= 4 || (is_dense && std::min(m, n) <= 3));
}

// The operands are out, a, b and the record, under their usual names.
inline Rows rows_of_terms(const MatrixProducts& products) {
  Rows rows;
  rows.length = products.shape.k;
  rows.steps[kA] = products.strides[kA].column;
  rows.steps[kB] = products.strides[kB].row;
  rows.dims.resize(2 + products.dims.size());
  rows.dims[0].size = products.shape.n;
  rows.dims[1].size = products.shape.m;
  for (const ProductOperand operand : {kOut, kA, kB, kRecord}) {
    const auto bytes = static_cast<int64_t>(c10::elementSize(products.dtypes[operand]));
    rows.data[operand] = products.data[operand];
    rows.dtypes[operand] = products.dtypes[operand];
    rows.dims[0].strides[operand] = operand == kA ? 0 : products.strides[operand].column * bytes;
    rows.dims[1].strides[operand] = operand == kB ? 0 : products.strides[operand].row * bytes;
    for (size_t dim = 0; dim < products.dims.size(); ++dim) {
      rows.dims[2 + dim].size = products.dims[dim].size;
      rows.dims[2 + dim].strides[operand] = products.dims[dim].strides[operand];
    }
  }
  // A tile's rows lie along the first dimension.
  while (rows.dims.size() > 1 && rows.dims[0].size == 1) {
    rows.dims.erase(rows.dims.begin());
  }
  return rows;
}

template <typename Op>
void run_long_sums(const char* name, const MatrixProducts& products, const Op& op) {
  const Rows rows = rows_of_terms(products);
  const TilePlan plan = plan_along(rows);
  log_plan(name, plan, products.count(), " of ", products.shape);
  TileRunner<Op, Direction::Along>(op, rows, plan).run();
}

}  // namespace aten_ops::native::cpu::inline CPU_CAPABILITY
