#include "native/sampling/Sampling.h"

#include <ATen/OpMathType.h>
#include <ATen/ops/empty.h>

#include "dispatch/SamplingStubs.h"
#include "native/core/Checks.h"
#include "native/core/Device.h"
#include "native/core/Rows.h"
#include "native/core/Targets.h"
#include "native/sampling/Call.h"

namespace at::native {
DEFINE_DISPATCH(aten_ops_sampling_stub);
}

namespace aten_ops::native {
namespace {

using namespace sampling;

constexpr std::array kSettingNames{"temperature", "top_k", "top_p", "min_p"};

// Checked logits and settings, and the tensors that a kernel reads for them.
class Request {
 public:
  Request(const char* op, const at::Tensor& logits,
          const std::array<std::optional<at::Tensor>, kSettings>& tensors,
          const std::array<double, kSettings>& numbers)
      : op_(op), logits_(logits), numbers_(numbers) {
    check_floating(op, "logits", logits.scalar_type());
    TORCH_CHECK(logits.dim() > 0, op, ": expected logits to have a dimension, but got a scalar");
    TORCH_SYM_CHECK(logits.sym_size(-1).sym_gt(0), op,
                    ": expected logits to have at least 1 token, but got shape ",
                    logits.sym_sizes());
    TORCH_CHECK(logits.sym_size(-1).maybe_as_int().value_or(0) <= kMaxTokens, op,
                ": expected logits to have at most 2^30 tokens, but got shape ",
                logits.sym_sizes());
    for (const Setting setting : {kTemperature, kTopK, kTopP, kMinP}) {
      check_value(setting, numbers[setting]);
      tensors_[setting] = tensors[setting].value_or(at::Tensor());
      if (tensors_[setting].defined()) {
        check_setting(setting, tensors_[setting]);
      }
    }
  }

  c10::SymIntArrayRef rows() const { return logits_.sym_sizes().slice(0, logits_.dim() - 1); }
  at::ScalarType opmath() const { return at::toOpMathType(logits_.scalar_type()); }

  at::Tensor empty_per_row(at::ScalarType dtype) const {
    return at::empty_symint(rows(), logits_.options().dtype(dtype));
  }

  at::Tensor empty_like_logits() const {
    return at::empty_symint(logits_.sym_sizes(), logits_.options());
  }

  // The tensor may be on the CPU.
  void check_per_row(const char* name, const at::Tensor& tensor, at::ScalarType dtype) const {
    TORCH_CHECK(tensor.scalar_type() == dtype, op_, ": expected ", name, " to be ", dtype,
                ", but got ", tensor.scalar_type());
    check_place(name, tensor);
    check_shape(op_, {name, &tensor}, rows());
  }

  // A contiguous tensor on the device of the logits, which lives as long as this.
  const void* place(const char* name, const at::Tensor& tensor) {
    const c10::Device device = logits_.device();
    TORCH_CHECK(tensor.device() == device || !is_capturing(device), op_, ": expected ", name,
                " to be on ", device, " in a CUDA graph, but got it on cpu");
    kept_.push_back(tensor.is_cpu() ? copy_without_waiting(tensor.contiguous(), device)
                                    : tensor.contiguous());
    return kept_.back().const_data_ptr();
  }

  Column column(const char* name, const at::Tensor& tensor) {
    const at::ScalarType dtype = tensor.scalar_type();
    const bool is_read = dtype == at::kFloat || dtype == at::kLong || dtype == at::kInt;
    const at::Tensor values = is_read ? tensor : tensor.to(at::kDouble);
    const bool is_shared = values.numel() == 1;
    return {0, place(name, is_shared ? values : values.expand_symint(rows())), values.scalar_type(),
            is_shared ? 0 : 1};
  }

  void run(Call call, const at::Tensor& result,
           const std::optional<at::Generator>& generator = std::nullopt) {
    if (logits_.numel() == 0) {
      return;
    }
    for (const Setting setting : {kTemperature, kTopK, kTopP, kMinP}) {
      const at::Tensor& tensor = tensors_[setting];
      if (tensor.defined() && tensor.is_cpu()) {
        const at::Tensor values = tensor.to(at::kDouble).contiguous();
        for (const double value : c10::ArrayRef(values.const_data_ptr<double>(), values.numel())) {
          check_value(setting, value);
        }
      }
      call.settings[setting] =
          tensor.defined() ? column(kSettingNames[setting], tensor) : Column{numbers_[setting]};
    }
    const bool draws = call.job == Job::Draw;
    call.result = static_cast<const char*>(result.const_data_ptr());
    call.result_bytes_per_row = result.element_size() * (draws ? 1 : logits_.size(-1));
    for_each_rows({draws ? per_row(result) : per_element(result), per_element(logits_)},
                  logits_.dim() - 1, [&](const Rows& each) {
                    at::native::aten_ops_sampling_stub(each.device.type(), each, call, generator);
                  });
  }

 private:
  void check_value(Setting setting, double value) const {
    constexpr std::array kRanges{"finite and at least 0", "at least 0", "in [0, 1]", "in [0, 1]"};
    TORCH_CHECK(is_valid(setting, value), op_, ": expected ", kSettingNames[setting], " to be ",
                kRanges[setting], ", but got ", value);
  }

  void check_place(const char* name, const at::Tensor& tensor) const {
    if (!tensor.is_cpu()) {
      check_same_device(op_, {name, &tensor}, {"logits", &logits_});
    }
  }

  void check_setting(Setting setting, const at::Tensor& tensor) const {
    const char* const name = kSettingNames[setting];
    if (setting == kTopK) {
      check_index_dtype(op_, name, tensor);
    } else if (!c10::isIntegralType(tensor.scalar_type(), /*includeBool=*/false)) {
      check_floating(op_, name, tensor.scalar_type());
    }
    check_place(name, tensor);
    c10::SymBool fits = tensor.dim() < logits_.dim();
    for (int64_t dim = 1; dim <= std::min(tensor.dim(), logits_.dim() - 1); ++dim) {
      const c10::SymInt size = tensor.sym_size(-dim);
      fits = fits & (size.sym_eq(logits_.sym_size(-dim - 1)) | size.sym_eq(1));
    }
    TORCH_SYM_CHECK(fits, op_, ": expected ", name, " to broadcast to the rows ", rows(),
                    ", but got shape ", tensor.sym_sizes());
  }

  const char* op_;
  at::Tensor logits_;
  std::array<at::Tensor, kSettings> tensors_;
  std::array<double, kSettings> numbers_;
  c10::SmallVector<at::Tensor, kSettings + 2> kept_;
};

Call call_for(Job job) {
  Call call{};
  call.job = job;
  return call;
}

}  // namespace

template <bool Computes>
std::tuple<at::Tensor, at::Tensor> Sampling<Computes>::sample(
    const Tensor& logits, const Optional& temperatures, const Optional& top_ks,
    const Optional& top_ps, const Optional& min_ps, double temperature, int64_t top_k, double top_p,
    double min_p, const Optional& seeds,
    // NOLINTNEXTLINE(performance-unnecessary-value-param): the dispatcher's signature
    std::optional<at::Generator> generator) {
  constexpr const char* kOp = "aten_ops::sample";
  Request request(kOp, logits, {temperatures, top_ks, top_ps, min_ps},
                  {temperature, static_cast<double>(top_k), top_p, min_p});
  const Tensor given = seeds.value_or(Tensor());
  if (given.defined()) {
    check_index_dtype(kOp, "seeds", given);
    request.check_per_row("seeds", given, given.scalar_type());
    TORCH_CHECK(!generator || !generator->defined(), kOp,
                ": expected seeds or a generator, but got both");
  }
  const Tensor log_probs = request.empty_per_row(request.opmath());
  const Tensor indices = request.empty_per_row(at::kLong);
  if constexpr (Computes) {
    Call call = call_for(Job::Draw);
    call.indices = indices.mutable_data_ptr<int64_t>();
    if (given.defined()) {
      call.seeds = static_cast<const int64_t*>(request.place("seeds", given.to(at::kLong)));
    }
    request.run(call, log_probs, generator);
  }
  return {log_probs, indices};
}

template <bool Computes>
at::Tensor Sampling<Computes>::filter(const Tensor& logits, const Optional& temperatures,
                                      const Optional& top_ks, const Optional& top_ps,
                                      const Optional& min_ps, double temperature, int64_t top_k,
                                      double top_p, double min_p, bool scales) {
  Request request("aten_ops::filter_logits", logits, {temperatures, top_ks, top_ps, min_ps},
                  {temperature, static_cast<double>(top_k), top_p, min_p});
  Tensor filtered = request.empty_like_logits();
  if constexpr (Computes) {
    request.run(call_for(scales ? Job::Filter : Job::Mask), filtered);
  }
  return filtered;
}

template <bool Computes>
at::Tensor Sampling<Computes>::sample_backward(const Tensor& logits, const Optional& temperatures,
                                               const Optional& top_ks, const Optional& top_ps,
                                               const Optional& min_ps, double temperature,
                                               int64_t top_k, double top_p, double min_p,
                                               const Tensor& grad, const Tensor& indices) {
  Request request("aten_ops::_sample_backward", logits, {temperatures, top_ks, top_ps, min_ps},
                  {temperature, static_cast<double>(top_k), top_p, min_p});
  request.check_per_row("grad", grad, request.opmath());
  request.check_per_row("indices", indices, at::kLong);
  Tensor gradient = request.empty_like_logits();
  if constexpr (Computes) {
    Call call = call_for(Job::Gradient);
    call.grad = request.column("grad", grad);
    call.indices = static_cast<int64_t*>(const_cast<void*>(request.place("indices", indices)));
    request.run(call, gradient);
  }
  return gradient;
}

template struct Sampling<false>;
template struct Sampling<true>;

}  // namespace aten_ops::native
