"""The linear-chain CRF."""

import torch
from torch import Tensor, nn

from .._functions._arguments import Indices, as_indices, as_number
from .._functions.chain import (
    as_lengths,
    chain_log_partition,
    chain_marginals,
    chain_viterbi,
)
from .._library import ops
from ._arguments import check_reduction


def _widened(tensor: Tensor) -> Tensor:
    """In float32, if it is a 16-bit floating tensor."""
    return tensor.float() if tensor.dtype in (torch.float16, torch.bfloat16) else tensor


class CRF(nn.Module):
    """A linear-chain CRF over `num_tags` tags. Calling it gives the loss.

    Its methods take `emissions` (B, T, num_tags) or (T, num_tags), and `lengths`, as
    `chain_log_partition` does. 16-bit scores give float32 results. The parameters have the names
    of pytorch-crf's, so its `state_dict` loads.

    Args:
        num_tags: How many tags there are.
        allowed_transitions: Bool (num_tags, num_tags). False at [i, j] forbids tag j after tag i.
        allowed_start: Bool (num_tags). False forbids the tag at the first step.
        allowed_end: The same for the last step.
    """

    allowed_transitions: Tensor | None
    allowed_start: Tensor | None
    allowed_end: Tensor | None

    def __init__(
        self,
        num_tags: int,
        *,
        allowed_transitions: Tensor | None = None,
        allowed_start: Tensor | None = None,
        allowed_end: Tensor | None = None,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__()
        num_tags = as_number("num_tags", num_tags)
        if num_tags < 1:
            raise ValueError(f"CRF: expected num_tags to be at least 1, but got {num_tags}")
        self.num_tags = num_tags

        def parameter(name: str, allowed: Tensor | None, *shape: int) -> nn.Parameter:
            scores = torch.empty(shape, device=device, dtype=dtype)
            if allowed is not None:
                if allowed.dtype != torch.bool or allowed.shape != shape:
                    raise ValueError(
                        f"CRF: expected {name} to be torch.bool of shape {shape}, "
                        f"but got {allowed.dtype} of shape {tuple(allowed.shape)}"
                    )
                allowed = allowed.to(scores.device, copy=True)
            self.register_buffer(name, allowed, persistent=False)
            return nn.Parameter(scores)

        self.transitions = parameter("allowed_transitions", allowed_transitions, num_tags, num_tags)
        self.start_transitions = parameter("allowed_start", allowed_start, num_tags)
        self.end_transitions = parameter("allowed_end", allowed_end, num_tags)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Makes all allowed paths equally likely, but for the emissions."""
        for scores in self.parameters():
            nn.init.zeros_(scores)

    def loss(
        self,
        emissions: Tensor,
        tags: Indices,
        lengths: Indices | None = None,
        reduction: str = "mean",
    ) -> Tensor:
        """The negative log-likelihood of `tags`, which is inf if they are forbidden.

        Args:
            emissions: The score of each tag at each step.
            tags: (B, T) or (T), int64 or int32. Padding may hold any number.
            lengths: How many steps of each sequence are not padding.
            reduction: "none", "sum" or "mean", over the sequences.
        """
        check_reduction("CRF", reduction)
        arguments = (*self._scores(emissions), as_lengths(lengths, emissions))
        paths = as_indices(tags, emissions.device)
        paths = paths.long() if paths.dtype == torch.int32 else paths
        losses: Tensor = chain_log_partition(*arguments) - ops._chain_score.default(
            *arguments, paths
        )
        return (
            losses if reduction == "none" else losses.sum() if reduction == "sum" else losses.mean()
        )

    forward = loss

    def marginals(self, emissions: Tensor, lengths: Indices | None = None) -> Tensor:
        """The probability of each tag at each step, and 0 in the padding."""
        return chain_marginals(*self._scores(emissions), lengths)

    def decode(self, emissions: Tensor, lengths: Indices | None = None) -> Tensor:
        """The likeliest tags, (B, T) or (T), and -1 in the padding."""
        return chain_viterbi(*self._scores(emissions), lengths).paths

    def extra_repr(self) -> str:
        return f"num_tags={self.num_tags}"

    def _scores(self, emissions: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        # The loss is a small difference of large sums, which 16 bits would lose.
        def constrained(scores: Tensor, allowed: Tensor | None) -> Tensor:
            return _widened(scores if allowed is None else scores.where(allowed, -torch.inf))

        return (
            _widened(emissions),
            constrained(self.transitions, self.allowed_transitions),
            constrained(self.start_transitions, self.allowed_start),
            constrained(self.end_transitions, self.allowed_end),
        )
