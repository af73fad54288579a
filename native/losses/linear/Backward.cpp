#include <ATen/ops/empty.h>
#include <ATen/ops/ones.h>

#include <utility>

#include "native/core/Checks.h"
#include "native/core/IntMath.h"
#include "native/losses/LogitRows.h"
#include "native/losses/linear/LinearLogits.h"
#include "native/losses/linear/Operands.h"

namespace aten_ops::native {
namespace {

using Gradients = std::tuple<at::Tensor, at::Tensor, at::Tensor>;
using Grads = std::array<at::Tensor, 4>;

Grads listed(const std::array<std::optional<at::Tensor>, 4>& given) {
  Grads grads;
  std::ranges::transform(given, grads.begin(),
                         [](const auto& each) { return each.value_or(at::Tensor()); });
  return grads;
}

Gradients allocate_gradients(const LinearArguments& arguments, const Grads& grads,
                             const at::Tensor& record, const at::Tensor& kept,
                             std::array<bool, 3> wanted) {
  const char* op = "aten_ops::_linear_logits_backward";
  const at::Tensor& input = arguments.input;
  arguments.check();
  for (const at::Tensor& grad : grads) {
    if (grad.defined()) {
      check_wide(op, "each gradient", grad, input, arguments.index.sym_sizes());
    }
  }
  TORCH_CHECK(record.scalar_type() == at::kDouble, op, ": expected record to be Double, but got ",
              record.scalar_type());
  check_same_device(op, {"record", &record}, {"input", &input});
  check_shape(op, {"record", &record}, arguments.shape_for(kRecordNumbers));
  check_same_dtype_and_device(op, {"kept", &kept}, {"input", &input});
  check_shape(op, {"kept", &kept}, arguments.shape_for(kept.dim() > 0 ? kept.sym_size(-1) : 0));
  arguments.check_workspace(kept.sym_size(-1));
  const auto gradient = [&](bool is_wanted, c10::SymIntArrayRef shape) {
    return is_wanted ? at::empty_symint(shape, input.options()) : at::Tensor();
  };
  return {gradient(wanted[0], input.sym_sizes()), gradient(wanted[1], arguments.weight.sym_sizes()),
          gradient(wanted[2], {arguments.weight.sym_size(0)})};
}

class LinearGradients {
 public:
  LinearGradients(const LinearOperands& operands, Grads grads, const at::Tensor& shares,
                  bool uses_kept)
      : operands_(operands),
        call_(operands.call()),
        wide_(wide_options(operands.input())),
        factors_(at::empty({call_.tokens, sizeof(TokenFactors<float>) / sizeof(float)}, wide_)),
        scales_(at::empty(3, wide_)),
        mends_(uses_kept && operands.input().element_size() == 2) {
    const at::Tensor bounds = at::empty(call_.tokens, wide_.dtype(at::kDouble));
    const at::Tensor largest_share = shares.defined() ? shares.abs().amax() : shares;
    stage::Weigh weigh{{},
                       uses_kept,
                       data_or_null(largest_share),
                       bounds.mutable_data_ptr<double>(),
                       nullptr,
                       factors_.mutable_data_ptr(),
                       scales_.mutable_data_ptr()};
    for (size_t i = 0; i < grads.size(); ++i) {
      grads.at(i) = grads.at(i).defined() ? grads.at(i).contiguous() : at::Tensor();
      weigh.incoming.at(i) = data_or_null(grads.at(i));
    }
    operands_.run(weigh, 1);
    const at::Tensor largest_bound = bounds.amax();
    weigh.largest_bound = largest_bound.const_data_ptr<double>();
    operands_.run(weigh, 1);
  }

  void want_input() {
    // FinishInput loads whole packs.
    const at::Tensor padded = at::empty({call_.tokens, round_up(call_.depth, 8)}, wide_);
    if (padded.size(1) > call_.depth) {
      padded.slice(1, call_.depth).zero_();
    }
    input_sums_ = padded.narrow(1, 0, call_.depth);
  }

  // The gradient of a matrix that `source` is multiplied by. `scaled` is room in the shape of that.
  void want(const at::Tensor& gradient, const at::Tensor& source, const at::Tensor& scaled) {
    const int64_t width = source.size(1);
    operands_.run(stage::ScaleTokens{factors(), any_matrix(source), any_matrix(scaled), width},
                  width);
    products_.push_back({gradient, source, scaled});
  }

  // The targets' places in `kept` are lent for a while.
  void add_kept(ClassRange range, const at::Tensor& kept) {
    mend(range);
    add(range, kept);
    operands_.run(stage::SetTargets{nullptr, range, any_matrix(kept)}, 1);
  }

  // `unwritten` is the weight's gradient, whose first rows come later.
  void add_recomputed(ClassRange all, const at::Tensor& unwritten) {
    const LinearPlan& plan = operands_.plan();
    const int64_t chunk = std::min(plan.chunk, round_up(all.count, kTileClasses));
    const at::Tensor& input = operands_.input();
    const int64_t count = call_.tokens * chunk;
    const bool has_logits = !plan.is_fused && input.element_size() == 2;
    const at::Tensor room = plan.borrows ? unwritten.view(-1)
                                         : at::empty((has_logits ? 3 : 1) * count, input.options());
    const at::Tensor weights = room.narrow(0, 0, count).view({call_.tokens, chunk});
    const at::Tensor logits =
        has_logits ? room.narrow(0, count, 2 * count).view(at::kFloat).view(weights.sizes())
                   : weights;
    mend(all);
    LinearOperands::for_each_piece(all, chunk, [&](ClassRange range) {
      operands_.run_tiles({range, {}, any_matrix(weights), {}, factors()}, logits);
      add(range, weights);
    });
  }

  void finish_input(const at::Tensor& gradient) const {
    operands_.run(
        stage::FinishInput{factors(), scales(), any_matrix(input_sums_), any_matrix(gradient)},
        call_.depth);
  }

 private:
  const void* factors() const { return factors_.const_data_ptr(); }
  const void* scales() const { return scales_.const_data_ptr(); }

  void mend(ClassRange range) {
    if (!mends_ || range.count == 0) {
      return;
    }
    for (const auto& [gradient, source, scaled] : products_) {
      if (!sorted_.defined()) {
        std::tie(sorted_, order_) =
            operands_.chosen().sort(/*stable=*/true, 0, /*descending=*/false);
      }
      gradient.narrow(0, range.first, range.count).zero_();
      operands_.run(
          stage::MendTargets{range, factors(), scales(), sorted_.const_data_ptr<int32_t>(),
                             order_.const_data_ptr<int64_t>(), any_matrix(source),
                             any_matrix(gradient), source.size(1)},
          source.size(1));
    }
  }

  void add(ClassRange range, const at::Tensor& padded) {
    operands_.run(stage::SetTargets{factors(), range, any_matrix(padded)}, 1);
    const at::Tensor weights = padded.narrow(1, 0, range.count);
    if (input_sums_.defined()) {
      multiply(input_sums_, weights, operands_.weight().narrow(0, range.first, range.count),
               /*accumulates=*/std::exchange(has_input_sums_, true));
    }
    for (const auto& [gradient, source, scaled] : products_) {
      multiply(gradient.narrow(0, range.first, range.count), weights.t(), scaled,
               /*accumulates=*/mends_, scales());
    }
  }

  const LinearOperands& operands_;
  const LinearCall& call_;
  at::TensorOptions wide_;
  at::Tensor factors_;
  at::Tensor scales_;
  // Otherwise the factors are 1, or their roundings are those of the compute type.
  bool mends_;
  at::Tensor sorted_;
  at::Tensor order_;
  at::Tensor input_sums_;
  bool has_input_sums_ = false;
  std::vector<std::array<at::Tensor, 3>> products_;  // the arguments of want()
};

}  // namespace

Gradients linear_logits_backward_meta(
    const std::optional<at::Tensor>& grad_log_probs, const std::optional<at::Tensor>& grad_entropy,
    const std::optional<at::Tensor>& grad_logsumexp,
    const std::optional<at::Tensor>& grad_smoothing, const at::Tensor& record,
    const at::Tensor& kept, const at::Tensor& input, const at::Tensor& weight,
    const std::optional<at::Tensor>& bias, const at::Tensor& index,
    const std::optional<at::Tensor>& shares, int64_t ignore_index, double temperature,
    std::optional<double> softcap, bool is_loss, std::optional<int64_t> workspace,
    std::array<bool, 3> wanted) {
  return allocate_gradients(
      {input, weight, bias.value_or(at::Tensor()), index, shares.value_or(at::Tensor()),
       ignore_index, temperature, softcap, is_loss, workspace},
      listed({grad_log_probs, grad_entropy, grad_logsumexp, grad_smoothing}), record, kept, wanted);
}

Gradients linear_logits_backward(const std::optional<at::Tensor>& grad_log_probs,
                                 const std::optional<at::Tensor>& grad_entropy,
                                 const std::optional<at::Tensor>& grad_logsumexp,
                                 const std::optional<at::Tensor>& grad_smoothing,
                                 const at::Tensor& record, const at::Tensor& kept,
                                 const at::Tensor& input, const at::Tensor& weight,
                                 const std::optional<at::Tensor>& bias, const at::Tensor& index,
                                 const std::optional<at::Tensor>& shares, int64_t ignore_index,
                                 double temperature, std::optional<double> softcap, bool is_loss,
                                 std::optional<int64_t> workspace, std::array<bool, 3> wanted) {
  LinearArguments arguments{input,
                            weight,
                            bias.value_or(at::Tensor()),
                            index,
                            shares.value_or(at::Tensor()),
                            ignore_index,
                            temperature,
                            softcap,
                            is_loss,
                            workspace};
  Grads grads = listed({grad_log_probs, is_loss ? std::nullopt : grad_entropy, grad_logsumexp,
                        arguments.shares.defined() ? grad_smoothing : std::nullopt});
  Gradients results = allocate_gradients(arguments, grads, record, kept, wanted);
  const auto& [of_input, of_weight, of_bias] = results;
  const int64_t tokens = index.numel();
  if (tokens == 0) {
    for (const at::Tensor& gradient : {of_weight, of_bias}) {
      if (gradient.defined()) {
        gradient.zero_();
      }
    }
    return results;
  }

  const at::Tensor records = record.contiguous();
  // The entropy and the smoothing give each weight a factor of its own.
  const int64_t classes = weight.size(0);
  const int64_t usable =
      grads[1].defined() || grads[3].defined() ? 0 : std::min(kept.size(-1), classes);
  arguments.may_borrow = wanted[1] && usable > 0;
  const LinearOperands operands(arguments, records, kept.size(-1), /*is_backward=*/true);
  LinearGradients gradients(operands, std::move(grads), arguments.shares, usable > 0);
  const at::Tensor& rows = operands.input();
  const at::Tensor of_rows = wanted[0] ? of_input.view(rows.sizes()) : at::Tensor();
  if (wanted[0]) {
    gradients.want_input();
  }
  if (wanted[1]) {
    // The input's gradient is written last, and until then has room for the scaled input.
    gradients.want(of_weight, rows, wanted[0] ? of_rows : at::empty(rows.sizes(), rows.options()));
  }
  if (wanted[2]) {
    gradients.want(of_bias.unsqueeze(1), at::ones({tokens, 1}, rows.options()),
                   at::empty({tokens, 1}, rows.options()));
  }
  gradients.add_recomputed({usable, classes - usable}, of_weight);
  if (usable > 0) {
    gradients.add_kept({0, usable}, kept.contiguous().view({tokens, -1}));
  }
  if (wanted[0]) {
    gradients.finish_input(of_rows);
  }
  return results;
}

}  // namespace aten_ops::native
