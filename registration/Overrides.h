#pragma once

#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/core/impl/TorchDispatchModeTLS.h>
#include <torch/library.h>

#include <atomic>

#include "aten_ops/build_info.h"
#include "dispatch/Types.h"
#include "native/core/Device.h"
#include "registration/TorchVersions.h"

// An override is a function with a stock operator's arguments, which stands in front of the stock
// kernel while the switch is on. It returns nothing for a call that it leaves to that kernel. That
// includes those that stock refuses, so a program that runs with the overrides also runs without,
// and errors are stock's own.
namespace aten_ops::overrides {

using Outcome = std::optional<at::Tensor>;

inline constexpr int64_t kMaxRank = 25;  // of an OffsetCalculator

// Whether our kernels can take it.
inline bool is_plain(const at::Tensor& tensor) {
  return tensor.dim() <= kMaxRank && !has_names(tensor) &&
         (!tensor.is_cuda() || native::missing_code(tensor.device()).empty());
}

inline bool is_plain_floating(const at::Tensor& tensor) {
  return is_plain(tensor) && native::is_inexact(tensor.scalar_type()) && !tensor.is_complex();
}

inline bool is_like(const at::Tensor& tensor, const at::Tensor& model) {
  return is_plain(tensor) && tensor.dtype() == model.dtype() && tensor.device() == model.device();
}

// For a composite stock operator, whose override also meets other devices' tensors, subclasses and
// the stand-ins of a trace. Graphs keep stock's operators.
inline bool is_eager(const at::Tensor& tensor) {
  constexpr c10::DispatchKeySet kNotEager{c10::DispatchKey::Python,
                                          c10::DispatchKey::Functionalize};
  return (tensor.is_cpu() || (tensor.is_cuda() && built_with_cuda())) &&
         tensor.layout() == at::kStrided && !tensor.is_nested() &&
         !tensor.key_set().has_any(kNotEager) && !c10::impl::dispatch_mode_enabled();
}

// Of an at::Reduction, or else null.
inline const char* reduction_name(int64_t reduction) {
  constexpr std::array kNames{"none", "mean", "sum"};
  return 0 <= reduction && reduction < std::ssize(kNames) ? kNames.at(reduction) : nullptr;
}

// How many times the switch has been turned on, less how many times off.
inline constinit std::atomic<int64_t> depth = 0;

// The calls of one operator while the switch is on.
struct Counts {
  std::atomic<int64_t> ours = 0;
  std::atomic<int64_t> stock = 0;
};

struct StockKernel {
  c10::OperatorHandle op;
  c10::SafeKernelFunction kernel;
};

template <auto Function, typename Signature = std::remove_pointer_t<decltype(Function)>>
class Override;

template <auto Function, typename... Arguments>
class Override<Function, Outcome(Arguments...)> {
 public:
  static inline constinit Counts counts;

  template <c10::DispatchKey... Keys>
  static void install(torch::Library& library, const char* name) {
    (install_on<Keys>(library, name), ...);
  }

 private:
  // The dispatcher takes no lock on a call, so one in another thread may pair our function with the
  // stock kernel's state, or the reverse. That is harmless, as neither has any.
  template <c10::DispatchKey Key>
  static void install_on(torch::Library& library, const char* name) {
    const c10::OperatorName full = torch::jit::parseName(c10::str("aten::", name));
    const c10::OperatorHandle op = c10::Dispatcher::singleton().findSchemaOrThrow(
        full.name.c_str(), full.overload_name.c_str());
    stock_for<Key>() = new StockKernel{op, op.getComputedKernelForDispatchKey(Key)};
    library.impl(name, torch::dispatch(Key, TORCH_FN(call<Key>)));
  }

  template <c10::DispatchKey Key>
  static std::atomic<const StockKernel*>& stock_for() {
    static constinit std::atomic<const StockKernel*> stock = nullptr;
    return stock;
  }

  template <c10::DispatchKey Key>
  static at::Tensor call(c10::DispatchKeySet keys, Arguments... arguments) {
    if (depth.load(std::memory_order_relaxed) > 0) {
      if (Outcome result = Function(arguments...)) {
        counts.ours.fetch_add(1, std::memory_order_relaxed);
        return *std::move(result);
      }
      counts.stock.fetch_add(1, std::memory_order_relaxed);
    }
    const StockKernel& stock = *stock_for<Key>();
    torch::jit::Stack stack =
        c10::impl::boxArgs<Arguments...>(std::forward<Arguments>(arguments)...);
    if constexpr (Key == c10::DispatchKey::BackendSelect) {
      // Stock has no kernel there.
      stock.op.redispatchBoxed(keys & c10::DispatchKeySet(c10::DispatchKeySet::FULL_AFTER, Key),
                               &stack);
    } else {
      stock.kernel.callBoxed(stock.op, keys, &stack);
    }
    return std::move(stack.back()).toTensor();
  }
};

struct Entry {
  const char* name;
  const Counts* counts;
  void (*install_on_cpu)(torch::Library&, const char*);
  void (*install_on_cuda)(torch::Library&, const char*);
};

// `name` is that of the stock operator, with any overload after a dot.
template <auto Function>
constexpr Entry entry(const char* name) {
  using Kernel = Override<Function>;
  return {name, &Kernel::counts, Kernel::template install<c10::DispatchKey::CPU>,
          Kernel::template install<c10::DispatchKey::CUDA>};
}

// A composite operator is taken apart where autograd would run, and under inference_mode at its
// backend. A kernel there would keep export from taking it apart, so ours comes just before.
template <auto Function>
constexpr Entry composite_entry(const char* name) {
  using Kernel = Override<Function>;
  using enum c10::DispatchKey;
  return {name, &Kernel::counts, Kernel::template install<AutogradCPU, BackendSelect>,
          Kernel::template install<AutogradCUDA>};
}

// A family adds its overrides with a static one of these.
struct Table {
  Table(std::initializer_list<Entry> entries);
};

}  // namespace aten_ops::overrides
