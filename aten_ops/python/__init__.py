"""Operators for PyTorch that run at the hardware's limit, each within a stated error bound."""

# Importing the rules registers them. `_library` comes first, as it defines the operators.
from . import _library, _sharding, _vmap  # noqa: F401
from ._functions import (
    ScoresAndPaths,
    ValuesAndIndices,
    chain_log_partition,
    chain_marginals,
    chain_viterbi,
    linear_combination,
    log_matmul,
    log_softmax,
    logsumexp,
    matrix_exp,
    max_matmul,
    multi_margin_loss,
    softmax,
)
from ._library import built_with_cuda
from ._modules import CRF, MultiMarginLoss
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
    "MultiMarginLoss",
    "ScoresAndPaths",
    "ValuesAndIndices",
    "built_with_cuda",
    "chain_log_partition",
    "chain_marginals",
    "chain_viterbi",
    "cmake_prefix_path",
    "disable_overrides",
    "enable_overrides",
    "linear_combination",
    "log_matmul",
    "log_softmax",
    "logsumexp",
    "matrix_exp",
    "max_matmul",
    "multi_margin_loss",
    "override_counts",
    "overrides",
    "overrides_enabled",
    "softmax",
]
