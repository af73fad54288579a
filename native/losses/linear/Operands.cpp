#include "native/losses/linear/Operands.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/zeros.h>

#include "dispatch/CoreStubs.h"
#include "dispatch/LossesStubs.h"
#include "native/core/Checks.h"
#include "native/core/IntMath.h"
#include "native/core/PlanLog.h"
#include "native/cuda/Geometry.h"
#include "native/losses/LogitRows.h"

namespace at::native {
DEFINE_DISPATCH(aten_ops_linear_stage_stub);
DEFINE_DISPATCH(aten_ops_given_tiles_stub);
DEFINE_DISPATCH(aten_ops_fused_tiles_stub);
DEFINE_DISPATCH(aten_ops_can_fuse_stub);
}  // namespace at::native

namespace aten_ops::native {
namespace {

// The kernels count classes, and the fused one tokens too, in 32 bits.
constexpr int64_t kMaxSide = cuda::kMaxWarpgroupSide;

// Tensor cores truncate as they add. This many terms of one sign lose 1.6e-5 of their sum, and the
// results' bound has room for 2e-5.
int64_t longest_logit(at::ScalarType dtype) {
  return dtype == at::kBFloat16 ? 5120 : 4096;
}

// BLAS may add a whole sum term by term.
constexpr int64_t kLongestWideSum = 2048;

at::Tensor dense_either_way(const at::Tensor& matrix) {
  return has_dense_rows(matrix) || has_dense_rows(matrix.t()) ? matrix : matrix.contiguous();
}

at::Tensor in_whole_tiles(const at::Tensor& vector) {
  if (!vector.defined()) {
    return vector;
  }
  at::Tensor padded = at::zeros(round_up(vector.size(0), kTileClasses), wide_options(vector));
  padded.narrow(0, 0, vector.size(0)).copy_(vector);
  return padded;
}

bool suits_bulk_copies(const at::Tensor& matrix) {
  return matrix.stride(1) == 1 && matrix.stride(0) % 8 == 0 && matrix.stride(0) >= matrix.size(1) &&
         matrix.size(0) <= kMaxSide &&
         reinterpret_cast<uintptr_t>(matrix.const_data_ptr()) % 16 == 0;
}

bool can_fuse(const at::Tensor& input, const at::Tensor& weight) {
  return input.is_cuda() && input.element_size() == 2 && 0 < input.size(1) &&
         input.size(1) <= longest_logit(input.scalar_type()) && suits_bulk_copies(input) &&
         suits_bulk_copies(weight) &&
         at::native::aten_ops_can_fuse_stub(c10::kCUDA, input.device());
}

AnyMatrix from_column(AnyMatrix matrix, int64_t bytes) {
  matrix.data = matrix.data == nullptr ? nullptr : static_cast<char*>(matrix.data) + bytes;
  return matrix;
}

}  // namespace

const char* LinearArguments::op() const {
  return is_loss ? "aten_ops::linear_cross_entropy" : "aten_ops::linear_token_log_probs";
}

LinearProblem LinearArguments::problem() const {
  return {index.sym_numel(), weight.sym_size(0), weight.sym_size(1), input.scalar_type(),
          input.is_cpu(),    workspace,          may_borrow};
}

void LinearArguments::check() const {
  const char* name = is_loss ? "target" : "index";
  check_floating(op(), "input", input.scalar_type());
  TORCH_CHECK(input.dim() > 0, op(),
              ": expected input to have at least 1 dimension, but got shape []");
  check_same_dtype_and_device(op(), {"linear_weight", &weight}, {"input", &input});
  TORCH_CHECK(weight.dim() == 2, op(),
              ": expected linear_weight to have 2 dimensions, but got shape ", weight.sym_sizes());
  const c10::SymInt classes = weight.sym_size(0);
  check_shape(op(), {"linear_weight", &weight}, {classes, input.sym_size(-1)});
  TORCH_SYM_CHECK(classes.sym_gt(0) & classes.sym_le(kMaxSide), op(),
                  ": expected linear_weight to have from 1 to ", kMaxSide,
                  " classes, but got shape ", weight.sym_sizes());
  if (bias.defined()) {
    check_same_dtype_and_device(op(), {"linear_bias", &bias}, {"input", &input});
    check_shape(op(), {"linear_bias", &bias}, {classes});
  }
  check_index_dtype(op(), name, index);
  check_same_device(op(), {name, &index}, {"input", &input});
  check_shape(op(), {name, &index}, shape_of_rows(input, input.dim() - 1));
  check_countable(op(), {"input", &input});
  check_countable(op(), {name, &index});
  if (shares.defined()) {
    TORCH_CHECK(is_loss, op(), ": expected shares only with is_loss, but got them without");
    check_wide(op(), "shares", shares, input, {classes});
  }
  check_scale(op(), "temperature", temperature);
  check_scale(op(), "softcap", softcap);
}

void LinearArguments::check_workspace(const std::optional<c10::SymInt>& kept) const {
  if (kept) {
    const c10::SymInt most =
        input.scalar_type() == at::kHalf ? c10::SymInt(0) : weight.sym_size(0) + (kTileClasses - 1);
    TORCH_SYM_CHECK(kept->sym_ge(0) & kept->sym_le(most) & (*kept % kTileClasses).sym_eq(0), op(),
                    ": expected kept to be a multiple of ", kTileClasses, " up to ", most,
                    ", but got ", *kept);
  }
  if (workspace) {
    const c10::SymInt least = least_workspace(problem(), kept);
    TORCH_SYM_CHECK(least.sym_le(*workspace), op(), ": expected workspace to be at least ", least,
                    " bytes for these shapes", kept ? ", with gradients" : "", ", but got ",
                    *workspace);
  }
}

c10::SymDimVector LinearArguments::shape_for(c10::SymInt width) const {
  c10::SymDimVector shape(index.sym_sizes());
  shape.push_back(std::move(width));
  return shape;
}

AnyMatrix any_matrix(const at::Tensor& matrix) {
  if (!matrix.defined()) {
    return {};
  }
  return {const_cast<void*>(matrix.const_data_ptr()), {matrix.stride(0), matrix.stride(1)}};
}

void multiply(const at::Tensor& out, const at::Tensor& a, const at::Tensor& b, bool accumulates,
              const void* scales) {
  const int64_t terms = a.size(1);
  if (out.numel() == 0 || terms == 0) {
    if (!accumulates) {
      out.zero_();
    }
    return;
  }
  const int64_t step = a.element_size() > 2 ? kLongestWideSum : terms;
  for (int64_t first = 0; first < terms; first += step) {
    const int64_t count = std::min(step, terms - first);
    at::native::aten_ops_gemm_stub(
        out.device().type(), out.unsqueeze(0), a.narrow(1, first, count).unsqueeze(0),
        b.narrow(0, first, count).unsqueeze(0), accumulates || first > 0, scales);
  }
}

LinearOperands::LinearOperands(const LinearArguments& arguments, const at::Tensor& record,
                               int64_t kept, bool is_backward)
    : input_(dense_either_way(
          arguments.input.reshape({arguments.index.numel(), arguments.input.size(-1)}))),
      weight_(dense_either_way(arguments.weight)),
      bias_(in_whole_tiles(arguments.bias)),
      shares_(in_whole_tiles(arguments.shares)),
      targets_(arguments.index.to(at::kLong).contiguous()),
      chosen_(at::empty(targets_.numel(), targets_.options().dtype(at::kInt))),
      call_{.device = input_.device(),
            .dtype = input_.scalar_type(),
            .tokens = input_.size(0),
            .classes = weight_.size(0),
            .depth = input_.size(1),
            .input = any_matrix(input_),
            .weight = any_matrix(weight_),
            .bias = data_or_null(bias_),
            .shares = data_or_null(shares_),
            .targets = targets_.const_data_ptr<int64_t>(),
            .ignore_index = arguments.ignore_index,
            .is_loss = arguments.is_loss,
            .temperature = arguments.temperature,
            .softcap = arguments.softcap,
            .chosen = chosen_.mutable_data_ptr<int32_t>(),
            .records = static_cast<TokenRecord*>(const_cast<void*>(record.const_data_ptr()))},
      plan_(plan_linear(arguments.problem(), kept, can_fuse(input_, weight_), is_backward)) {
  check_targets(arguments.op(), arguments.is_loss, targets_, call_.classes, call_.ignore_index);
  log_plan(is_backward ? "linear_logits_backward" : "linear_logits", plan_, input_.sizes(),
           " times ", call_.classes, " classes, ", kept, " kept");
}

void LinearOperands::run_stage(const LinearStage& stage) const {
  at::native::aten_ops_linear_stage_stub(call_.device.type(), call_, stage);
}

void LinearOperands::run_tiles(TileWork work, const at::Tensor& logits) const {
  if (plan_.is_fused) {
    at::native::aten_ops_fused_tiles_stub(call_.device.type(), call_, work);
    return;
  }
  for_each_piece(work.range, plan_.chunk, [&](ClassRange piece) {
    const at::Tensor rows = weight_.narrow(0, piece.first, piece.count);
    const int64_t step = longest_logit(call_.dtype);
    for (int64_t first = 0; first == 0 || first < call_.depth; first += step) {
      const int64_t end = first + step;
      multiply(logits.narrow(1, 0, piece.count), input_.slice(1, first, end),
               rows.slice(1, first, end).t(), /*accumulates=*/first > 0);
    }
    const int64_t offset = piece.first - work.range.first;
    at::native::aten_ops_given_tiles_stub(
        call_.device.type(), call_,
        TileWork{piece, any_matrix(logits),
                 from_column(work.weights, offset * input_.element_size()),
                 from_column(work.sums, offset / kTileClasses * 4 * logits.element_size()),
                 work.factors});
  });
}

void LinearOperands::for_each_piece(ClassRange range, int64_t most,
                                    c10::function_ref<void(ClassRange)> body) {
  for (int64_t done = 0; done < range.count;) {
    const int64_t rest = range.count - done;
    const int64_t count =
        std::min(round_up(ceil_div(rest, ceil_div(rest, most)), kTileClasses), rest);
    body({range.first + done, count});
    done += count;
  }
}

}  // namespace aten_ops::native
