#include "native/alignment/LatticeLoss.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/empty_permuted.h>

#include "dispatch/AlignmentStubs.h"
#include "dispatch/Types.h"
#include "native/alignment/Arguments.h"
#include "native/core/Checks.h"
#include "native/core/Rows.h"

namespace at::native {
DEFINE_DISPATCH(aten_ops_measure_nodes_stub);
DEFINE_DISPATCH(aten_ops_node_gradient_stub);
DEFINE_DISPATCH(aten_ops_solve_lattices_stub);
}  // namespace at::native

namespace aten_ops::native {
namespace alignment {
namespace {

struct Loss : Arguments {
  Loss(const at::Tensor& logits, const at::Tensor& given_targets, const at::Tensor& given_frames,
       const at::Tensor& given_labels, int64_t given_blank)
      : Arguments(logits.dim() == kTransducer.rank ? kTransducer : kCtc, logits, given_targets,
                  given_frames, given_labels, given_blank),
        wide(at::toOpMathType(logits.scalar_type())) {}

  c10::SymIntArrayRef node_shape() const { return scores.sym_sizes().slice(0, scores.dim() - 1); }

  c10::SymDimVector record_shape() const {
    c10::SymDimVector shape(node_shape());
    shape.emplace_back(fields_per_node(is_transducer()));
    return shape;
  }

  // See LossCall::posteriors_of.
  c10::SymDimVector posteriors_shape() const {
    const c10::SymInt capacity = targets.sym_size(-1);
    if (is_concatenated()) {
      return {capacity + sequences() * kSpareSlots, frames()};
    }
    return {sequences(), frames(), is_transducer() ? 0 : scores.sym_size(-1).min(capacity + 1)};
  }

  at::Tensor empty(c10::SymIntArrayRef shape, std::optional<at::ScalarType> dtype = {}) const {
    return at::empty_symint(shape, scores.options().dtype(dtype.value_or(wide)));
  }

  // CTC's logits are often a transposed (B, T, V), whose producer wants its gradient so too.
  at::Tensor empty_gradient() const {
    if (!is_transducer() &&
        TORCH_GUARD_OR_FALSE(scores.sym_stride(0).sym_lt(scores.sym_stride(1)))) {
      return at::empty_permuted_symint(scores.sym_sizes(), {1, 0, 2}, scores.options());
    }
    return at::empty_symint(scores.sym_sizes(), scores.options());
  }

  void check_wide(Argument argument, c10::SymIntArrayRef shape) const {
    TORCH_CHECK(argument.tensor->scalar_type() == wide, signature.op, ": expected ", argument.name,
                " to be ", wide, ", but got ", argument.tensor->scalar_type());
    check_same_device(signature.op, argument, {signature.scores, &scores});
    check_shape(signature.op, argument, shape);
  }

  at::ScalarType wide;
};

// All but the losses and the record may be undefined.
struct Results {
  at::Tensor losses;
  at::Tensor factors;
  at::Tensor record;
  at::Tensor posteriors;
};

struct Options {
  bool normalize;
  bool as_stock;
  bool zero_infinity;
  bool per_label;
};

NodeStrides nodes_of(const Loss& loss, const at::Tensor& record) {
  const auto [sequence, frame, cell] = loss.node_strides(record);
  const int64_t fields = record.size(-1);
  return {sequence / fields, frame / fields, cell / fields};
}

void prepare(const Preparation& preparation, const LossCall& call) {
  dispatch_opmath(at::toOpMathType(call.all.scores.dtype), [&]<typename T>() {
    if (call.all.is_transducer) {
      run(call.all.device, {preparation.stage()});
      run(call.all.device, {TagNodes<T>{call}});
    } else {
      run(call.all.device, {PrepareAndTag<T>{preparation.stage(), {call}}});
    }
  });
}

void* mutable_or_null(const at::Tensor& tensor) {
  return tensor.defined() ? tensor.mutable_data_ptr() : nullptr;
}

void solve(const Loss& loss, const Options& options, const Results& results) {
  const bool keeps = results.factors.defined();
  const Preparation preparation(
      loss, {.groups = keeps && !loss.is_transducer(), .allows_blank = options.as_stock});
  const bool measures = options.normalize && loss.scores.numel() > 0;
  const at::Tensor tags = measures ? loss.empty(loss.node_shape(), at::kInt) : at::Tensor();
  const LossCall call{.all = preparation.stage().all,
                      .normalize = options.normalize,
                      .zero_infinity = options.zero_infinity,
                      .is_per_label = options.per_label,
                      .keeps_posteriors = keeps,
                      .losses = results.losses.mutable_data_ptr(),
                      .factors = mutable_or_null(results.factors),
                      .nodes = nodes_of(loss, results.record),
                      .record = results.record.mutable_data_ptr(),
                      .posteriors = mutable_or_null(results.posteriors),
                      .tags = static_cast<int*>(mutable_or_null(tags))};
  const c10::DeviceType device = call.all.device.type();
  prepare(preparation, call);
  if (measures) {
    for_each_rows(
        {per_row(tags), per_element(loss.scores)}, loss.scores.dim() - 1,
        [&](const Rows& rows) { at::native::aten_ops_measure_nodes_stub(device, rows, call); });
  }
  if (call.all.count > 0) {
    at::native::aten_ops_solve_lattices_stub(device, call);
  }
}

// `kept` is contiguous, and has the incoming gradients in place of the losses.
void write_gradient(const Loss& loss, const Results& kept, bool has_softmax, bool allows_blank,
                    const at::Tensor& gradient) {
  const bool looks_up = has_softmax && gradient.is_cuda() && !loss.is_transducer();
  const Preparation preparation(
      loss, {.groups = !loss.is_transducer(), .masks = looks_up, .allows_blank = allows_blank});
  if (gradient.numel() == 0) {
    return;
  }
  const at::Tensor tags = has_softmax ? loss.empty(loss.node_shape(), at::kInt) : at::Tensor();
  const at::Tensor scales = has_softmax ? loss.empty(loss.node_shape()) : at::Tensor();
  const auto data = [](const at::Tensor& each) { return const_cast<void*>(each.const_data_ptr()); };
  const LossCall call{.all = preparation.stage().all,
                      .factors = data(kept.factors),
                      .nodes = nodes_of(loss, kept.record),
                      .record = data(kept.record),
                      .posteriors = data(kept.posteriors),
                      .tags = static_cast<int*>(mutable_or_null(tags)),
                      .scales = mutable_or_null(scales),
                      .grads = kept.losses.const_data_ptr(),
                      .grad_stride = kept.losses.stride(0)};
  const c10::Device device = call.all.device;
  prepare(preparation, call);
  if (has_softmax) {
    for_each_rows({per_element(gradient), per_element(loss.scores), per_row(tags)},
                  gradient.dim() - 1, [&](const Rows& rows) {
                    at::native::aten_ops_node_gradient_stub(device.type(), rows, call);
                  });
  } else {
    gradient.zero_();
  }
  if (!has_softmax || !(looks_up || loss.is_transducer())) {
    dispatch_opmath(loss.wide, [&]<typename T>() {
      run(device, {ScatterGradient<T>{call, loss.node_rows(gradient, gradient.mutable_data_ptr()),
                                      has_softmax}});
    });
  }
}

}  // namespace
}  // namespace alignment

template <bool Runs>
at::Tensor LatticeLoss<Runs>::losses(const at::Tensor& logits, const at::Tensor& targets,
                                     const at::Tensor& input_lengths,
                                     const at::Tensor& target_lengths, int64_t blank,
                                     bool normalize, bool as_stock, bool zero_infinity,
                                     bool per_label) {
  const alignment::Loss loss(logits, targets, input_lengths, target_lengths, blank);
  at::Tensor results = loss.empty({loss.sequences()});
  if (Runs) {
    solve(loss, {normalize, as_stock, zero_infinity, per_label},
          {results, {}, loss.empty(loss.record_shape()), {}});
  }
  return results;
}

template <bool Runs>
std::tuple<at::Tensor, at::Tensor, at::Tensor, at::Tensor> LatticeLoss<Runs>::forward(
    const at::Tensor& logits, const at::Tensor& targets, const at::Tensor& input_lengths,
    const at::Tensor& target_lengths, int64_t blank, bool normalize, bool as_stock,
    bool zero_infinity, bool per_label) {
  const alignment::Loss loss(logits, targets, input_lengths, target_lengths, blank);
  const alignment::Results results{loss.empty({loss.sequences()}), loss.empty({loss.sequences()}),
                                   loss.empty(loss.record_shape()),
                                   loss.empty(loss.posteriors_shape())};
  if (Runs) {
    solve(loss, {normalize, as_stock, zero_infinity, per_label}, results);
  }
  return {results.losses, results.factors, results.record, results.posteriors};
}

template <bool Runs>
at::Tensor LatticeLoss<Runs>::backward(const at::Tensor& grad, const at::Tensor& factors,
                                       const at::Tensor& record, const at::Tensor& posteriors,
                                       const at::Tensor& logits, const at::Tensor& targets,
                                       const at::Tensor& input_lengths,
                                       const at::Tensor& target_lengths, int64_t blank,
                                       bool normalize, bool as_stock) {
  const alignment::Loss loss(logits, targets, input_lengths, target_lengths, blank);
  loss.check_wide({"grad", &grad}, {loss.sequences()});
  loss.check_wide({"factors", &factors}, {loss.sequences()});
  loss.check_wide({"record", &record}, loss.record_shape());
  loss.check_wide({"posteriors", &posteriors}, loss.posteriors_shape());
  at::Tensor gradient = loss.empty_gradient();
  if (Runs) {
    write_gradient(loss, {grad, factors.contiguous(), record.contiguous(), posteriors.contiguous()},
                   normalize || as_stock, as_stock, gradient);
  }
  return gradient;
}

template struct LatticeLoss<false>;
template struct LatticeLoss<true>;

}  // namespace aten_ops::native
