#pragma once

#include <ATen/core/Tensor.h>

namespace aten_ops::native {

// A tensor argument, with the name that error messages give it.
struct Argument {
  const char* name;
  const at::Tensor* tensor;
};

// Throws unless `dtype` is float32, float64, float16 or bfloat16.
void check_floating(const char* op, const char* name, at::ScalarType dtype);

// The same, but complex64 and complex128 pass too.
void check_inexact(const char* op, const char* name, at::ScalarType dtype);

// Throws unless `dtype` is float32 or float64.
void check_opmath(const char* op, const char* name, at::ScalarType dtype);

void check_same_device(const char* op, Argument argument, Argument reference);

void check_same_dtype_and_device(const char* op, Argument argument, Argument reference);

void check_shape(const char* op, Argument argument, c10::SymIntArrayRef shape);

// Throws if it has more than 2^48 elements, as an expanded tensor can. Up to there, the size of a
// workspace in proportion to it cannot overflow. A symbolic size passes.
void check_countable(const char* op, Argument argument);

// The non-negative form of `dim`. A 0-d tensor counts as 1-d.
int64_t check_dim(const char* op, int64_t dim, const at::Tensor& self);

}  // namespace aten_ops::native
