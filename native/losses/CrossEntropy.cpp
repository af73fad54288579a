#include "native/losses/CrossEntropy.h"

#include <ATen/ops/empty.h>

#include "dispatch/LossesStubs.h"
#include "native/core/Checks.h"
#include "native/core/Reduction.h"
#include "native/losses/LogitRows.h"

namespace at::native {
DEFINE_DISPATCH(aten_ops_total_loss_stub);
}  // namespace at::native

namespace aten_ops::native {
namespace {

constexpr const char* kCrossEntropy = "aten_ops::cross_entropy";
constexpr const char* kCrossEntropyBackward = "aten_ops::_cross_entropy_backward";

// The arguments that forward and backward share.
struct LossArguments {
  const char* op;
  const at::Tensor& self;
  const at::Tensor& target;
  at::Tensor weight;
  LogitsCall call;

  LossArguments(const char* name, const at::Tensor& logits, const at::Tensor& targets,
                const std::optional<at::Tensor>& weights, int64_t ignore_index, double smoothing,
                double z_loss, std::optional<double> softcap)
      : op(name),
        self(logits),
        target(targets),
        weight(weights.value_or(at::Tensor())),
        call{.is_loss = true,
             .ignore_index = ignore_index,
             .smoothing = smoothing,
             .z_loss = z_loss,
             .softcap = softcap} {}

  int64_t dim() const { return class_dim(self); }

  void check() const {
    check_logits(op, self, dim());
    if (target.is_floating_point()) {
      check_shape(op, {"a floating target, as the classes' probabilities,", &target},
                  self.sym_sizes());
      check_beside_logits(op, {"target", &target}, {"self", &self});
      TORCH_CHECK(call.ignore_index < 0, op,
                  ": expected ignore_index to be negative, as target holds probabilities, but got ",
                  call.ignore_index);
    } else {
      check_index_dtype(op, "target", target);
      check_same_device(op, {"target", &target}, {"self", &self});
      check_shape(op, {"target", &target}, shape_of_rows(self, dim()));
    }
    if (weight.defined()) {
      check_beside_logits(op, {"weight", &weight}, {"self", &self});
      check_shape(op, {"weight", &weight}, {self.sym_size(dim())});
    }
    check_smoothing_and_z_loss(op, call.smoothing, call.z_loss);
    check_scale(op, "softcap", call.softcap);
  }

  c10::SymDimVector record_shape() const {
    return shape_of_record(self, dim(),
                           call.softcap || has_uneven_shares(target.is_floating_point(),
                                                             weight.defined(), call.smoothing));
  }

  LogitRows rows(const at::Tensor& record) {
    if (weight.defined()) {
      weight = weight.to(record.scalar_type()).contiguous();
      call.weights = weight.const_data_ptr();
    }
    return {op, self, target, record, dim()};
  }
};

}  // namespace

std::tuple<at::Tensor, at::Tensor, at::Tensor> cross_entropy_meta(
    const at::Tensor& self, const at::Tensor& target, const std::optional<at::Tensor>& weight,
    int64_t ignore_index, std::string_view reduction, double label_smoothing, double z_loss,
    std::optional<double> softcap) {
  const LossArguments arguments(kCrossEntropy, self, target, weight, ignore_index, label_smoothing,
                                z_loss, softcap);
  arguments.check();
  check_reduction(kCrossEntropy, reduction);
  const auto shape =
      reduction == "none" ? shape_of_rows(self, arguments.dim()) : c10::SymDimVector();
  const at::TensorOptions options = wide_options(self);
  return {at::empty_symint(shape, options), at::empty_symint(shape, options),
          at::empty_symint(arguments.record_shape(), options)};
}

std::tuple<at::Tensor, at::Tensor, at::Tensor> cross_entropy(
    const at::Tensor& self, const at::Tensor& target, const std::optional<at::Tensor>& weight,
    int64_t ignore_index, std::string_view reduction, double label_smoothing, double z_loss,
    std::optional<double> softcap) {
  auto results = cross_entropy_meta(self, target, weight, ignore_index, reduction, label_smoothing,
                                    z_loss, softcap);
  const auto& [loss, count, record] = results;
  const int64_t rows = record.numel() / record.size(0);
  if (rows == 0) {
    return {loss.fill_(reduction == "mean" ? kNaN<double> : 0), count.zero_(), record};
  }
  const bool is_reduced = reduction != "none";
  const at::Tensor losses = is_reduced ? at::empty(rows, loss.options()) : loss;
  const at::Tensor counts = is_reduced ? at::empty(rows, loss.options()) : count;
  LossArguments arguments(kCrossEntropy, self, target, weight, ignore_index, label_smoothing,
                          z_loss, softcap);
  arguments.call.counts = counts.mutable_data_ptr();
  arguments.rows(record).measure(losses, arguments.call);
  if (is_reduced) {
    void* const total = count.mutable_data_ptr();
    for_each_rows({per_row(loss), per_element(losses), per_element(counts)}, 0,
                  [&](const Rows& work) {
                    at::native::aten_ops_total_loss_stub(work.device.type(), work, total,
                                                         reduction == "mean");
                  });
  }
  return results;
}

at::Tensor cross_entropy_backward_meta(
    const at::Tensor& grad, const std::optional<at::Tensor>& divisor, const at::Tensor& record,
    const at::Tensor& self, const at::Tensor& target, const std::optional<at::Tensor>& weight,
    int64_t ignore_index, double label_smoothing, double z_loss, std::optional<double> softcap) {
  const char* op = kCrossEntropyBackward;
  const LossArguments arguments(op, self, target, weight, ignore_index, label_smoothing, z_loss,
                                softcap);
  arguments.check();
  check_wide(op, "grad", grad, self,
             grad.dim() == 0 ? c10::SymDimVector() : shape_of_rows(self, arguments.dim()));
  if (divisor && divisor->defined()) {
    check_wide(op, "divisor", *divisor, self, {});
  }
  check_wide(op, "record", record, self, arguments.record_shape());
  return empty_gradient(self, arguments.dim());
}

at::Tensor cross_entropy_backward(const at::Tensor& grad, const std::optional<at::Tensor>& divisor,
                                  const at::Tensor& record, const at::Tensor& self,
                                  const at::Tensor& target, const std::optional<at::Tensor>& weight,
                                  int64_t ignore_index, double label_smoothing, double z_loss,
                                  std::optional<double> softcap) {
  at::Tensor gradient = cross_entropy_backward_meta(grad, divisor, record, self, target, weight,
                                                    ignore_index, label_smoothing, z_loss, softcap);
  if (gradient.numel() > 0) {
    LossArguments arguments(kCrossEntropyBackward, self, target, weight, ignore_index,
                            label_smoothing, z_loss, softcap);
    arguments.call.divisor = data_or_null(divisor.value_or(at::Tensor()));
    arguments.rows(record.contiguous()).write_gradient(gradient, grad, arguments.call);
  }
  return gradient;
}

}  // namespace aten_ops::native
