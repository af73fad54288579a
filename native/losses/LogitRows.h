#pragma once

#include <ATen/core/Tensor.h>

#include "native/core/Checks.h"
#include "native/core/OptionalData.h"
#include "native/losses/Logits.h"

// What the operators on logits share on the host. The classes lie along `dim`.
namespace aten_ops::native {

// For a temperature or a softcap.
void check_scale(const char* op, const char* name, std::optional<double> value);

// Those that the host can see.
void check_targets(const char* op, bool is_loss, const at::Tensor& targets, int64_t classes,
                   int64_t ignore_index);

void check_smoothing_and_z_loss(const char* op, double smoothing, double z_loss);

// For weights or probabilities, which may also have the compute type.
void check_beside_logits(const char* op, Argument argument, Argument logits);

void check_logits(const char* op, const at::Tensor& self, int64_t dim);

c10::SymDimVector shape_of_rows(const at::Tensor& self, int64_t dim);

c10::SymDimVector shape_of_record(const at::Tensor& self, int64_t dim, bool is_long);

// Of the results, the record and the incoming gradients.
at::TensorOptions wide_options(const at::Tensor& self);

// Throws unless it has those options and `shape`.
void check_wide(const char* op, const char* name, const at::Tensor& tensor, const at::Tensor& self,
                c10::SymIntArrayRef shape);

// Contiguous or, if the logits' classes are adjacent, with adjacent classes.
at::Tensor empty_gradient(const at::Tensor& self, int64_t dim);

struct LogitRows {
  const char* op;
  const at::Tensor& logits;
  const at::Tensor& target;
  const at::Tensor& record;  // contiguous
  int64_t dim;

  void measure(const at::Tensor& results, const LogitsCall& call) const;
  // `grad` is that of the results: one for each, one for all, or undefined.
  void write_gradient(const at::Tensor& gradient, const at::Tensor& grad,
                      const LogitsCall& call) const;
};

}  // namespace aten_ops::native
