"""Operators for PyTorch that run at the hardware's limit, each within a stated error bound."""

# Importing the rules registers them. `_library` comes first, as it defines the operators.
from . import _library, rules  # noqa: F401
from ._deferred import DeferredLogitsHandle, defer_logits
from ._functions.alignment import (
    LabelsAndScores,
    TokenSpan,
    ctc_loss,
    forced_align,
    rnnt_loss,
    token_spans,
)
from ._functions.chain import (
    Bands,
    Filtered,
    Posterior,
    ScoresAndPaths,
    chain_filter,
    chain_log_partition,
    chain_marginals,
    chain_posterior,
    chain_sample,
    chain_viterbi,
)
from ._functions.combination import linear_combination
from ._functions.exp import matrix_exp
from ._functions.losses import (
    TokenLogProbs,
    cross_entropy,
    linear_cross_entropy,
    linear_token_log_probs,
    multi_margin_loss,
    token_log_probs,
)
from ._functions.products import ValuesAndIndices, log_matmul, max_matmul
from ._functions.sampling import Samples, SamplingProcessor, filter_logits, sample
from ._functions.softmax import log_softmax, logsumexp, softmax
from ._library import built_with_cuda
from ._modules.alignment import CTCLoss
from ._modules.chain import CRF
from ._modules.losses import CrossEntropyLoss, MultiMarginLoss
from ._overrides import (
    disable_overrides,
    enable_overrides,
    override_counts,
    overrides,
    overrides_enabled,
)

__version__: str = _library.BUILD.version

cmake_prefix_path: str = str(_library.FOLDER)
"""Put this on CMAKE_PREFIX_PATH, and find_package(aten_ops) finds the library and its torch."""

__all__ = [
    "CRF",
    "Bands",
    "CTCLoss",
    "CrossEntropyLoss",
    "DeferredLogitsHandle",
    "Filtered",
    "LabelsAndScores",
    "MultiMarginLoss",
    "Posterior",
    "Samples",
    "SamplingProcessor",
    "ScoresAndPaths",
    "TokenLogProbs",
    "TokenSpan",
    "ValuesAndIndices",
    "built_with_cuda",
    "chain_filter",
    "chain_log_partition",
    "chain_marginals",
    "chain_posterior",
    "chain_sample",
    "chain_viterbi",
    "cmake_prefix_path",
    "cross_entropy",
    "ctc_loss",
    "defer_logits",
    "disable_overrides",
    "enable_overrides",
    "filter_logits",
    "forced_align",
    "linear_combination",
    "linear_cross_entropy",
    "linear_token_log_probs",
    "log_matmul",
    "log_softmax",
    "logsumexp",
    "matrix_exp",
    "max_matmul",
    "multi_margin_loss",
    "override_counts",
    "overrides",
    "overrides_enabled",
    "rnnt_loss",
    "sample",
    "softmax",
    "token_log_probs",
    "token_spans",
]
