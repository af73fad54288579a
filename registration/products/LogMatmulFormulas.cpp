#include <ATen/TensorOperators.h>
#include <torch/csrc/autograd/autograd_not_implemented_fallback.h>

#include "native/products/LogMatmul.h"
#include "native/products/LogMatmulMarginal.h"
#include "registration/Differentiable.h"

// Every derivative is a marginal of the weights w (see LogMatmulMarginal.h), and so are those of a
// marginal, because dw[i, k, j] = w[i, k, j] * (da[i, k] + db[k, j] - dout[i, j]).
namespace aten_ops::autograd::for_log_matmul {
namespace {

using at::Tensor;
using native::kA;
using native::kB;
using native::kOut;
using native::TensorPair;
using Optional = std::optional<Tensor>;
using Factors = std::array<Tensor, 3>;  // on out, a and b; undefined means 1

Factors times(Factors factors, int64_t operand, const Tensor& factor) {
  factors[operand] = factors[operand].defined() ? factors[operand] * factor : factor;
  return factors;
}

Factors with(Factors factors, int64_t operand, const Tensor& factor) {
  factors[operand] = factor;
  return factors;
}

// The weights of one product. With the forward pass's results, it can use the backward kernel.
struct Weights {
  Tensor a, b, out = {}, record = {};

  Tensor marginal(const Factors& factors, int64_t kept) const;

  // The marginal with the further factor da[i, k] + db[k, j]. One of the two may be undefined.
  Tensor marginal_along(const Factors& factors, int64_t kept, const Tensor& da,
                        const Tensor& db) const {
    const auto part = [&](int64_t operand, const Tensor& tangent) {
      return marginal(times(factors, operand, tangent), kept);
    };
    if (da.defined() && db.defined()) {
      return part(kA, da) + part(kB, db);
    }
    return da.defined() ? part(kA, da) : part(kB, db);
  }

  Tensor out_tangent(const Tensor& da, const Tensor& db) const {
    return marginal_along({}, kOut, da, db);
  }

  // The part of a marginal's tangent that comes through the weights.
  Tensor marginal_tangent(const Factors& factors, int64_t kept, const Tensor& da, const Tensor& db,
                          const Tensor& dout) const {
    return marginal_along(factors, kept, da, db) - marginal(times(factors, kOut, dout), kept);
  }
};

struct MarginalFormulas {
  static constexpr const char* kOp = "aten_ops::_log_matmul_marginal";
  static constexpr const char* kNode = "AtenOpsLogMatmulMarginalBackward";
  using Signature = decltype(native::log_matmul_marginal);
  static constexpr int kFirstFactor = 2;  // among the tensor arguments

  static auto save(const Tensor& /*result*/, const Tensor& a, const Tensor& b,
                   const Optional& on_out, const Optional& on_a, const Optional& on_b,
                   int64_t kept) {
    return std::tuple(a, b, on_out.value_or(Tensor()), on_a.value_or(Tensor()),
                      on_b.value_or(Tensor()), kept);
  }

  static Gradients backward(Wanted wanted, const Tensor& grad, const Tensor& a, const Tensor& b,
                            const Tensor& on_out, const Tensor& on_a, const Tensor& on_b,
                            int64_t kept) {
    const Weights w{a, b};
    const Factors factors{on_out, on_a, on_b};
    const Factors all = times(factors, kept, grad);
    const Factors per_output{wanted[0] || wanted[1] ? w.marginal(all, kOut) : Tensor()};
    Gradients gradients;
    for (const int operand : {kA, kB}) {
      gradients.push_back(wanted[gradients.size()]
                              ? w.marginal(all, operand) - w.marginal(per_output, operand)
                              : Tensor());
    }
    for (const int operand : {kOut, kA, kB}) {
      gradients.push_back(wanted[gradients.size()]
                              ? w.marginal(times(with(factors, operand, {}), kept, grad), operand)
                              : Tensor());
    }
    return gradients;
  }

  static Tensor jvp(Tangents tangents, const Tensor& /*result*/, const Tensor& a, const Tensor& b,
                    const Optional& on_out, const Optional& on_a, const Optional& on_b,
                    int64_t kept) {
    const Weights w{a, b};
    const Factors factors{on_out.value_or(Tensor()), on_a.value_or(Tensor()),
                          on_b.value_or(Tensor())};
    Tensor tangent = w.marginal_tangent(factors, kept, tangents[0], tangents[1],
                                        w.out_tangent(tangents[0], tangents[1]));
    for (const int operand : {kOut, kA, kB}) {
      if (factors[operand].defined()) {
        tangent =
            tangent + w.marginal(with(factors, operand, tangents[kFirstFactor + operand]), kept);
      }
    }
    return tangent;
  }
};

// `out` and `record` only restate a and b, so they take no part in the derivatives.
struct BackwardFormulas {
  static constexpr const char* kOp = "aten_ops::_log_matmul_backward";
  static constexpr const char* kNode = "AtenOpsLogMatmulBackwardBackward";
  static constexpr size_t kDifferentiableResults = 2;
  using Signature = decltype(native::log_matmul_backward);

  static auto save(const TensorPair& /*result*/, const Tensor& g, const Tensor& a, const Tensor& b,
                   const Tensor& out, const Tensor& record, std::array<bool, 2> /*wanted*/) {
    return std::tuple(g, a, b, out, record);
  }

  // The Hessian of sum(g * out) is symmetric, so its gradients have the form of its tangents.
  static Gradients backward(Wanted wanted, const Gradients& grads, const Tensor& g, const Tensor& a,
                            const Tensor& b, const Tensor& out, const Tensor& record) {
    const Weights w{a, b, out, record};
    const Tensor dout = w.out_tangent(grads[0], grads[1]);
    const auto gradient = [&](int64_t kept) {
      return wanted[kept] ? w.marginal_tangent({g}, kept, grads[0], grads[1], dout) : Tensor();
    };
    return {dout, gradient(kA), gradient(kB), Tensor(), Tensor()};
  }

  static TensorPair jvp(Tangents tangents, const TensorPair& /*result*/, const Tensor& g,
                        const Tensor& a, const Tensor& b, const Tensor& out, const Tensor& record,
                        std::array<bool, 2> wanted) {
    const Weights w{a, b, out, record};
    const Tensor dout = w.out_tangent(tangents[1], tangents[2]);
    const auto tangent = [&](int64_t kept) {
      return w.marginal({tangents[0]}, kept) +
             w.marginal_tangent({g}, kept, tangents[1], tangents[2], dout);
    };
    return {wanted[0] ? tangent(kA) : Tensor(), wanted[1] ? tangent(kB) : Tensor()};
  }
};

// Second derivatives subtract the tangent from terms of its size, so they find it anew, with more
// digits.
struct TangentFormulas {
  static constexpr const char* kOp = "aten_ops::_log_matmul_tangent";
  static constexpr const char* kNode = "AtenOpsLogMatmulTangentBackward";
  using Signature = native::LogMatmulTangent;

  static auto save(const Tensor& /*result*/, const Tensor& a, const Tensor& b, const Tensor& out,
                   const Tensor& record, const Tensor& da, const Tensor& db) {
    return std::tuple(a, b, out, record, da, db);
  }

  static Gradients backward(Wanted wanted, const Tensor& g, const Tensor& a, const Tensor& b,
                            const Tensor& out, const Tensor& record, const Tensor& da,
                            const Tensor& db) {
    const Weights w{a, b, out, record};
    const Tensor dout = wanted[0] || wanted[1] ? w.out_tangent(da, db) : Tensor();
    return {wanted[0] ? w.marginal_tangent({g}, kA, da, db, dout) : Tensor(),
            wanted[1] ? w.marginal_tangent({g}, kB, da, db, dout) : Tensor(),
            Tensor(),
            Tensor(),
            wanted[4] ? w.marginal({g}, kA) : Tensor(),
            wanted[5] ? w.marginal({g}, kB) : Tensor()};
  }

  static Tensor jvp(Tangents t, const Tensor& /*result*/, const Tensor& a, const Tensor& b,
                    const Tensor& out, const Tensor& record, const Tensor& da, const Tensor& db) {
    const Weights w{a, b, out, record};
    const Tensor of_out = w.out_tangent(t[0], t[1]);
    return w.out_tangent(t[4], t[5]) +
           w.marginal_tangent(with({}, kA, da), kOut, t[0], t[1], of_out) +
           w.marginal_tangent(with({}, kB, db), kOut, t[0], t[1], of_out);
  }
};

Tensor Weights::marginal(const Factors& factors, int64_t kept) const {
  if (kept != kOut && factors[kept].defined()) {
    return factors[kept] * marginal(with(factors, kept, {}), kept);
  }
  if (record.defined() && kept != kOut && !factors[kA].defined() && !factors[kB].defined()) {
    const auto [of_a, of_b] = call<BackwardFormulas>(factors[kOut], a, b, out, record,
                                                     std::array{kept == kA, kept == kB});
    return kept == kA ? of_a : of_b;
  }
  return call<MarginalFormulas>(a, b, if_defined(factors[kOut]), if_defined(factors[kA]),
                                if_defined(factors[kB]), kept);
}

struct ForwardFormulas {
  static constexpr const char* kOp = "aten_ops::_log_matmul_forward";
  static constexpr const char* kNode = "AtenOpsLogMatmulBackward";
  using Signature = decltype(native::log_matmul_forward);

  static auto save(const TensorPair& result, const Tensor& a, const Tensor& b) {
    return std::tuple_cat(std::tuple(a, b), result);
  }

  static Gradients backward(Wanted wanted, const Tensor& g, const Tensor& a, const Tensor& b,
                            const Tensor& out, const Tensor& record) {
    auto [grad_a, grad_b] = call<BackwardFormulas>(g, a, b, out.detach(), record,
                                                   std::array<bool, 2>{wanted[0], wanted[1]});
    return {grad_a, grad_b};
  }

  static Tensor jvp(Tangents tangents, const TensorPair& result, const Tensor& a, const Tensor& b) {
    return call<TangentFormulas>(a, b, std::get<0>(result).detach(), std::get<1>(result),
                                 tangents[0], tangents[1]);
  }
};

// Only a call that will be differentiated pays for the record.
Tensor log_matmul(c10::DispatchKeySet keys, const Tensor& a, const Tensor& b) {
  if (!is_differentiated(a, b)) {
    static const auto op = find_operator<decltype(native::log_matmul)>("aten_ops::log_matmul");
    return call_below_autograd(op, keys, a, b);
  }
  native::check_product("aten_ops::log_matmul", a, b);
  const native::Vectors vectors(a, b);
  const auto [out, record] = call<ForwardFormulas>(vectors.a(widen(a)), vectors.b(widen(b)));
  return vectors.result(out).to(a.scalar_type());
}

}  // namespace

TORCH_LIBRARY_IMPL(aten_ops, Autograd, m) {
  m.impl("log_matmul", TORCH_FN(log_matmul));
  bind<ForwardFormulas>(m);
  bind<BackwardFormulas>(m);
  bind<TangentFormulas>(m);
  bind<MarginalFormulas>(m);
  // Differentiating this operator throws. With no kernel here, it would only warn.
  m.impl("_log_matmul_direct", torch::autograd::autogradNotImplementedFallback());
}

}  // namespace aten_ops::autograd::for_log_matmul
