// Puts the functions of Operators.h in front of the stock kernels, and turns them on and off.

#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/util/env.h>
#include <torch/library.h>

#include <atomic>

#include "aten_ops/build_info.h"
#include "registration/overrides/Operators.h"

namespace aten_ops::overrides {
namespace {

// How many calls of enable() are yet to be undone.
constinit std::atomic<int64_t> depth = 0;

struct StockKernel {
  c10::OperatorHandle op;
  c10::SafeKernelFunction kernel;
};

template <auto Function, typename Signature = std::remove_pointer_t<decltype(Function)>>
class Override;

template <auto Function, typename... Arguments>
class Override<Function, Outcome(Arguments...)> {
 public:
  static inline constinit std::atomic<int64_t> count = 0;

  // The dispatcher takes no lock on a call, so one in another thread may pair our function with the
  // stock kernel's state, or the reverse. That is harmless, as neither has any.
  template <c10::DispatchKey Key>
  static void install(torch::Library& library, const char* name) {
    const c10::OperatorHandle op =
        c10::Dispatcher::singleton().findSchemaOrThrow(c10::str("aten::", name).c_str(), "");
    stock_for<Key>() = new StockKernel{op, op.getComputedKernelForDispatchKey(Key)};
    library.impl(name, torch::dispatch(Key, TORCH_FN(call<Key>)));
  }

 private:
  template <c10::DispatchKey Key>
  static std::atomic<const StockKernel*>& stock_for() {
    static constinit std::atomic<const StockKernel*> stock = nullptr;
    return stock;
  }

  template <c10::DispatchKey Key>
  static at::Tensor call(c10::DispatchKeySet keys, Arguments... arguments) {
    if (depth.load(std::memory_order_relaxed) > 0) {
      if (Outcome result = Function(arguments...)) {
        count.fetch_add(1, std::memory_order_relaxed);
        return *std::move(result);
      }
    }
    const StockKernel& stock = *stock_for<Key>();
    torch::jit::Stack stack =
        c10::impl::boxArgs<Arguments...>(std::forward<Arguments>(arguments)...);
    stock.kernel.callBoxed(stock.op, keys, &stack);
    return std::move(stack.back()).toTensor();
  }
};

struct Entry {
  const char* name;
  const std::atomic<int64_t>* count;
  void (*install_on_cpu)(torch::Library&, const char*);
  void (*install_on_cuda)(torch::Library&, const char*);
};

template <auto Function>
constexpr Entry entry(const char* name) {
  using Kernel = Override<Function>;
  return {name, &Kernel::count, Kernel::template install<c10::DispatchKey::CPU>,
          Kernel::template install<c10::DispatchKey::CUDA>};
}

constexpr std::array kEntries{
    entry<softmax<false>>("_softmax"),
    entry<softmax<true>>("_log_softmax"),
    entry<softmax_backward_data<false>>("_softmax_backward_data"),
    entry<softmax_backward_data<true>>("_log_softmax_backward_data"),
    entry<logsumexp>("logsumexp"),
    entry<multi_margin_loss>("multi_margin_loss"),
    entry<multi_margin_loss_backward>("multi_margin_loss_backward"),
    entry<compute_linear_combination>("_compute_linear_combination"),
    entry<linalg_matrix_exp>("linalg_matrix_exp"),
};

// The dispatcher warns of an override, which here is what the user asked for.
struct IgnoreWarnings : c10::WarningHandler {
  void process(const c10::Warning& /*warning*/) override {}
};

// It is never destroyed, since other threads may still be calling when the process exits.
const torch::Library* install() {
  IgnoreWarnings ignore;
  const c10::WarningUtils::WarningHandlerGuard in_this_thread(&ignore);
  auto* library =
      new torch::Library(torch::Library::IMPL, "aten", std::nullopt, __FILE__, __LINE__);
  for (const Entry& each : kEntries) {
    each.install_on_cpu(*library, each.name);
    if (built_with_cuda()) {
      each.install_on_cuda(*library, each.name);
    }
  }
  return library;
}

void enable() {
  // Volatile, so that the pointer is kept, and a leak checker sees that it is.
  [[maybe_unused]] static const torch::Library* const volatile installed = install();
  ++depth;
}

void disable() {
  int64_t seen = depth;
  while (seen > 0 && !depth.compare_exchange_weak(seen, seen - 1)) {
  }
}

bool is_enabled() {
  return depth > 0;
}

c10::Dict<std::string, int64_t> counts() {
  c10::Dict<std::string, int64_t> result;
  for (const Entry& each : kEntries) {
    result.insert(each.name, each.count->load());
  }
  return result;
}

}  // namespace

// As operators, these are within reach of Python without any bindings.
TORCH_LIBRARY_FRAGMENT(aten_ops, m) {
  m.def("_enable_overrides", enable);
  m.def("_disable_overrides", disable);
  m.def("_overrides_enabled", is_enabled);
  m.def("_override_counts", counts);
  if (c10::utils::check_env("ATEN_OPS_OVERRIDE") == true) {
    enable();
  }
}

}  // namespace aten_ops::overrides
