#include "native/losses/LogitRows.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/empty_permuted.h>

#include <numeric>

#include "dispatch/LossesStubs.h"
#include "dispatch/Types.h"

namespace at::native {
DEFINE_DISPATCH(aten_ops_measure_logits_stub);
DEFINE_DISPATCH(aten_ops_logit_gradient_stub);
}  // namespace at::native

namespace aten_ops::native {
namespace {

// As in channels-last images, or a language model's logits transposed to (N, C, T).
bool has_adjacent_inner_classes(const at::Tensor& self, int64_t dim) {
  return dim < self.dim() - 1 && TORCH_GUARD_OR_FALSE(self.sym_stride(dim).sym_eq(1)) &&
         !self.is_contiguous_or_false();
}

template <typename Stub>
void run_on_rows(Stub& stub, const LogitRows& rows, RowOperand output, const at::Tensor& grad,
                 LogitsCall call) {
  const bool has_indices = !rows.target.is_floating_point();
  if (has_indices) {
    check_targets(rows.op, call.is_loss, rows.target, rows.logits.size(rows.dim),
                  call.ignore_index);
  }
  const bool is_moved = has_adjacent_inner_classes(rows.logits, rows.dim);
  const auto moved = [&](const at::Tensor& tensor, bool is_per_row) {
    return is_moved && !is_per_row ? tensor.movedim(rows.dim, -1) : tensor;
  };
  const at::Tensor tops = rows.record.select(0, kTop);
  call.rows = tops.numel();
  call.record = tops.const_data_ptr();
  const at::Tensor written = moved(*output.tensor, output.is_per_row);
  const at::Tensor logits = moved(rows.logits, false);
  const at::Tensor target = moved(rows.target, has_indices);
  for_each_rows({{&written, output.is_per_row},
                 per_element(logits),
                 {&target, has_indices},
                 per_row(tops),
                 per_row(grad)},
                is_moved ? logits.dim() - 1 : rows.dim,
                [&](const Rows& work) { stub(work.device.type(), work, call); });
}

}  // namespace

void check_scale(const char* op, const char* name, std::optional<double> value) {
  // Within these, every product and quotient of the two scales is a normal float32.
  TORCH_CHECK(!value || (1e-15 <= *value && *value <= 1e15), op, ": expected ", name,
              " to be positive, between 1e-15 and 1e15, but got ", value.value_or(0));
}

void check_targets(const char* op, bool is_loss, const at::Tensor& targets, int64_t classes,
                   int64_t ignore_index) {
  if (const auto bad = find_bad_target(targets, classes, ignore_index)) {
    TORCH_CHECK_INDEX(false, op, ": expected ", is_loss ? "target" : "index", " to be in [0, ",
                      classes, ") or ignore_index, ", ignore_index, ", but got ", bad->value,
                      " for row ", bad->sample);
  }
}

void check_smoothing_and_z_loss(const char* op, double smoothing, double z_loss) {
  TORCH_CHECK(0 <= smoothing && smoothing <= 1, op,
              ": expected label_smoothing to be in [0, 1], but got ", smoothing);
  TORCH_CHECK(0 <= z_loss && z_loss <= kLargest<float>, op,
              ": expected z_loss to be finite and not negative, but got ", z_loss);
}

void check_beside_logits(const char* op, Argument argument, Argument logits) {
  const at::ScalarType dtype = logits.tensor->scalar_type();
  TORCH_CHECK(is_same_or_opmath(dtype, argument.tensor->scalar_type()), op, ": expected ",
              argument.name, " to have the dtype of ", logits.name, ", ", dtype,
              logits.tensor->element_size() == 2 ? ", or Float" : "", ", but got ",
              argument.tensor->scalar_type());
  check_same_device(op, argument, logits);
}

void check_logits(const char* op, const at::Tensor& self, int64_t dim) {
  check_floating(op, "self", self.scalar_type());
  TORCH_CHECK(self.dim() > 0, op, ": expected self to have at least 1 dimension, but got shape []");
  TORCH_SYM_CHECK(self.sym_size(dim).sym_gt(0), op,
                  ": expected self to have at least one class, but got shape ", self.sym_sizes());
}

c10::SymDimVector shape_of_rows(const at::Tensor& self, int64_t dim) {
  c10::SymDimVector shape(self.sym_sizes());
  shape.erase(shape.begin() + dim);
  return shape;
}

c10::SymDimVector shape_of_record(const at::Tensor& self, int64_t dim, bool is_long) {
  c10::SymDimVector shape = shape_of_rows(self, dim);
  shape.insert(shape.begin(), (is_long ? kTargetDrop : kExcess) + 1);
  return shape;
}

at::TensorOptions wide_options(const at::Tensor& self) {
  return self.options().dtype(at::toOpMathType(self.scalar_type()));
}

void check_wide(const char* op, const char* name, const at::Tensor& tensor, const at::Tensor& self,
                c10::SymIntArrayRef shape) {
  const at::ScalarType wide = at::toOpMathType(self.scalar_type());
  TORCH_CHECK(tensor.scalar_type() == wide, op, ": expected ", name, " to be ", wide, ", but got ",
              tensor.scalar_type());
  check_same_device(op, {name, &tensor}, {"self", &self});
  check_shape(op, {name, &tensor}, shape);
}

at::Tensor empty_gradient(const at::Tensor& self, int64_t dim) {
  if (!has_adjacent_inner_classes(self, dim)) {
    return at::empty_symint(self.sym_sizes(), self.options());
  }
  c10::DimVector order(self.dim());
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin() + dim, order.begin() + dim + 1, order.end());
  return at::empty_permuted_symint(self.sym_sizes(), order, self.options());
}

void LogitRows::measure(const at::Tensor& results, const LogitsCall& call) const {
  run_on_rows(at::native::aten_ops_measure_logits_stub, *this, per_row(results), {}, call);
}

void LogitRows::write_gradient(const at::Tensor& gradient, const at::Tensor& grad,
                               const LogitsCall& call) const {
  run_on_rows(at::native::aten_ops_logit_gradient_stub, *this, per_element(gradient), grad, call);
}

}  // namespace aten_ops::native
