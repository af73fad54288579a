#pragma once

#include "dispatch/Stub.h"

namespace aten_ops::native {

struct Exponentials;
struct LargeSquarings;

// For matrices up to max_small_side().
using SmallExpKernel = void(const Exponentials& work);

// `matrices` is a contiguous batch in the compute type. Sets each of the real `patterns` to bits of
// the matrix's Pattern, so that those of its lines add up to all that hold.
using LinePatternsKernel = void(const at::TensorBase& patterns, const at::TensorBase& matrices);

// Keeps each matrix up, and puts back what is known of a triangular one's exponential.
using MendSquaringsKernel = void(const LargeSquarings& work);

}  // namespace aten_ops::native

namespace at::native {

DECLARE_DISPATCH(aten_ops::native::SmallExpKernel*, aten_ops_small_exp_stub)
DECLARE_DISPATCH(aten_ops::native::LinePatternsKernel*, aten_ops_line_patterns_stub)
DECLARE_DISPATCH(aten_ops::native::MendSquaringsKernel*, aten_ops_mend_squarings_stub)

}  // namespace at::native
