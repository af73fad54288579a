#include "registration/losses/BatchedForms.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/arange.h>

#include "aten_ops/losses.h"
#include "registration/Differentiable.h"

namespace aten_ops::batched {
namespace {

using autograd::widen;

// The samples of all members as one call without weights, in the compute type.
struct JoinedSamples {
  at::Tensor scores;   // by member, sample and class
  at::Tensor targets;  // by member and sample
  at::Tensor weights;  // by member and class
  int64_t p;
  double margin;

  explicit JoinedSamples(const Members& members)
      : scores(widen(members.expanded("self", 2))),
        targets(members.expanded("target", 1)),
        weights(members.expanded("weight", 1)),
        p(members["p"].toInt()),
        margin(members["margin"].toDouble()) {}

  at::Tensor losses() const {
    return aten_ops::multi_margin_loss(scores.flatten(0, 1), targets.flatten(), p, margin,
                                       std::nullopt, "none")
        .view_symint(targets.sym_sizes());
  }

  at::Tensor weighted(const at::Tensor& values) const {
    if (!weights.defined()) {
      return values;
    }
    // The operator itself reports a target that is out of range.
    const at::Tensor indices = targets.to(at::kLong).clamp(0, at::Scalar(weights.sym_size(1) - 1));
    return values * widen(weights).gather(1, indices);
  }
};

// The rows of all members' logits, as one call of a cross-entropy operator.
struct JoinedRows {
  const Members& members;
  at::Tensor logits = members.expanded("self", 0);
  bool has_samples = logits.dim() > 2;

  bool has_own_weights() const {
    const c10::IValue& weight = members["weight"];
    return weight.isTensor() && weight.toTensor().sym_size(0) != 1;
  }

  c10::IValue weight() const {
    return members["weight"].isTensor() ? members["weight"].toTensor()[0] : c10::IValue();
  }

  // The members are dimension `dim`, and any samples follow.
  at::Tensor joined(const at::Tensor& stack, int64_t dim = 0) const {
    return has_samples ? stack.flatten(dim, dim + 1) : stack;
  }

  at::Tensor parted(const at::Tensor& result, int64_t dim = 0) const {
    return has_samples ? result.unflatten_symint(dim, logits.sym_sizes().slice(0, 2)) : result;
  }
};

}  // namespace

std::vector<at::Tensor> multi_margin_loss(const Members& members) {
  const JoinedSamples samples(members);
  const at::Tensor losses = samples.weighted(samples.losses());
  const std::string_view reduction = members["reduction"].toStringView();
  return {reduction == "none" ? losses : reduction == "sum" ? losses.sum(1) : losses.mean(1)};
}

std::vector<at::Tensor> multi_margin_loss_backward(const Members& members) {
  const JoinedSamples samples(members);
  const at::Tensor grads =
      widen(members.expanded("grad", 1)).expand_symint(samples.targets.sym_sizes());
  const c10::List<bool> wanted = members["wanted"].toBoolList();
  std::vector<at::Tensor> gradients =
      members.call_op({samples.weighted(grads).flatten(), samples.scores.flatten(0, 1),
                       samples.targets.flatten(), samples.p, samples.margin, c10::IValue(),
                       members["divisor"], c10::List<bool>({wanted[0], false})});
  if (wanted[1]) {
    const at::Tensor classes = at::arange(at::Scalar(samples.scores.sym_size(2)),
                                          at::device(grads.device()).dtype(at::kLong));
    const at::Tensor terms = grads * samples.losses() / members["divisor"].toScalar();
    gradients[1] = terms.unsqueeze(2).where(samples.targets.unsqueeze(2) == classes, 0).sum(1);
  }
  return gradients;
}

std::vector<at::Tensor> cross_entropy(const Members& members) {
  const JoinedRows rows{members};
  if (rows.has_own_weights()) {
    return one_by_one(members);
  }
  const std::vector<at::Tensor> results =
      members.call_op({rows.joined(rows.logits), rows.joined(members.expanded("target", 0)),
                       rows.weight(), members["ignore_index"], "none", members["label_smoothing"],
                       members["z_loss"], members["softcap"]});
  const std::string_view reduction = members["reduction"].toStringView();
  const auto reduced = [&](const at::Tensor& values) {
    return reduction == "none" ? values : rows.parted(values).unsqueeze(1).flatten(1).sum(1);
  };
  const at::Tensor losses = reduced(results[0]);
  const at::Tensor counts = reduced(results[1]);
  return {reduction == "mean" ? losses / counts : losses, counts,
          rows.parted(results[2], 1).transpose(0, 1)};
}

std::vector<at::Tensor> cross_entropy_backward(const Members& members) {
  const JoinedRows rows{members};
  if (rows.has_own_weights()) {
    return one_by_one(members);
  }
  const at::Tensor record = members.expanded("record", 0).transpose(0, 1);
  const int64_t rank = record.dim() - 2;
  at::Tensor grads = members.expanded("grad", rank);
  if (members["divisor"].isTensor()) {
    grads = grads / members.expanded("divisor", rank);
  }
  return members.call_op({rows.joined(grads.expand_symint(record.sym_sizes().slice(1))),
                          c10::IValue(), rows.joined(record, 1), rows.joined(rows.logits),
                          rows.joined(members.expanded("target", 0)), rows.weight(),
                          members["ignore_index"], members["label_smoothing"], members["z_loss"],
                          members["softcap"]});
}

}  // namespace aten_ops::batched
