#pragma once

#include <ATen/core/Generator.h>
#include <ATen/core/Tensor.h>

#include <optional>
#include <tuple>

#include "aten_ops/export.h"

/// HMMs and linear-chain CRFs. A path y through the states scores
///
///   start[y[0]] + sum_t emissions[b, t, y[t]] + sum_t transitions[y[t - 1], y[t]] + end[y[last]],
///
/// where -inf means impossible.
///
///                 a batch                                     one sequence
///   emissions     (B, T, S)                                   (T, S)
///   transitions   (S, S), (B, S, S) or (B, T - 1, S, S)       (S, S) or (T - 1, S, S)
///   start, end    (S) or (B, S)                               (S)
///   lengths       (B), each from 0 to T, int64 or int32       0-d
///
/// A size of 1 may stand for B or T - 1 in the transitions, start and end. `lengths` may be on the
/// CPU. The steps after a sequence's length are padding, which affects no result.
namespace aten_ops {

/// The logarithm of the sum over all paths of exp(score): (B).
ATEN_OPS_API at::Tensor chain_log_partition(const at::Tensor& emissions,
                                            const at::Tensor& transitions,
                                            const std::optional<at::Tensor>& start = {},
                                            const std::optional<at::Tensor>& end = {},
                                            const std::optional<at::Tensor>& lengths = {});

/// The probability of each state at each step: (B, T, S). Padding and impossible sequences get 0.
ATEN_OPS_API at::Tensor chain_marginals(const at::Tensor& emissions, const at::Tensor& transitions,
                                        const std::optional<at::Tensor>& start = {},
                                        const std::optional<at::Tensor>& end = {},
                                        const std::optional<at::Tensor>& lengths = {});

/// The best score (B) and its path (B, T). Padding and impossible sequences get the state -1. In a
/// tie the lowest last state wins, and then the lowest predecessor.
ATEN_OPS_API std::tuple<at::Tensor, at::Tensor> chain_viterbi(
    const at::Tensor& emissions, const at::Tensor& transitions,
    const std::optional<at::Tensor>& start = {}, const std::optional<at::Tensor>& end = {},
    const std::optional<at::Tensor>& lengths = {});

/// An E-step: the log-partition (B), the logarithms of the marginals (B, T, S), and the expected
/// number of each transition, in the shape of `transitions`.
ATEN_OPS_API std::tuple<at::Tensor, at::Tensor, at::Tensor> chain_posterior(
    const at::Tensor& emissions, const at::Tensor& transitions,
    const std::optional<at::Tensor>& start = {}, const std::optional<at::Tensor>& end = {},
    const std::optional<at::Tensor>& lengths = {});

/// log p(state at t | steps up to t), (B, T, S), and each step's log-normaliser, (B, T). Those add
/// up to the log-partition.
ATEN_OPS_API std::tuple<at::Tensor, at::Tensor> chain_filter(
    const at::Tensor& emissions, const at::Tensor& transitions,
    const std::optional<at::Tensor>& start = {}, const std::optional<at::Tensor>& lengths = {});

/// Paths drawn from the posterior: (num_samples, B, T), with -1 as in chain_viterbi.
ATEN_OPS_API at::Tensor chain_sample(const at::Tensor& emissions, const at::Tensor& transitions,
                                     const std::optional<at::Tensor>& start = {},
                                     const std::optional<at::Tensor>& end = {},
                                     const std::optional<at::Tensor>& lengths = {},
                                     int64_t num_samples = 1,
                                     std::optional<at::Generator> generator = {});

/// The first three for bands, (K, S) or (B, K, S). bands[k, i] scores the move from i to
/// i + offsets[k], and all other moves are impossible. As overloads, they would make the
/// addresses of those three ambiguous.
namespace banded {

ATEN_OPS_API at::Tensor chain_log_partition(const at::Tensor& emissions, const at::Tensor& bands,
                                            at::IntArrayRef offsets,
                                            const std::optional<at::Tensor>& start = {},
                                            const std::optional<at::Tensor>& end = {},
                                            const std::optional<at::Tensor>& lengths = {});

ATEN_OPS_API at::Tensor chain_marginals(const at::Tensor& emissions, const at::Tensor& bands,
                                        at::IntArrayRef offsets,
                                        const std::optional<at::Tensor>& start = {},
                                        const std::optional<at::Tensor>& end = {},
                                        const std::optional<at::Tensor>& lengths = {});

ATEN_OPS_API std::tuple<at::Tensor, at::Tensor> chain_viterbi(
    const at::Tensor& emissions, const at::Tensor& bands, at::IntArrayRef offsets,
    const std::optional<at::Tensor>& start = {}, const std::optional<at::Tensor>& end = {},
    const std::optional<at::Tensor>& lengths = {});

}  // namespace banded
}  // namespace aten_ops
