"""The linear-chain CRF."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from .._functions._arguments import Indices, Mask, as_number
from .._functions.chain import chain_log_partition, chain_marginals, chain_viterbi
from .._library import ops
from ._arguments import check_reduction
from ._constraints import Constrained
from ._schemes import allowed_by_names
from ._steps import Steps, beside, check_steps

AnyCRF = TypeVar("AnyCRF", bound="CRF")


class CRF(Constrained):
    """A linear-chain CRF over `num_tags` tags. Calling it gives the loss.

    Its methods take `emissions` (B, T, num_tags) or (T, num_tags). Steps past `lengths` (B), and
    those where `mask` (B, T) is 0, are skipped, so that their neighbours are adjacent. 16-bit
    scores give float32 results. The parameters have the names of pytorch-crf's, so its `state_dict`
    loads.

    Args:
        num_tags: How many tags there are.
        allowed_transitions: Bool (num_tags, num_tags). False at [i, j] forbids tag j after tag i.
        allowed_start: Bool (num_tags). False forbids the tag at the first step.
        allowed_end: The same for the last step. All three may be lists or NumPy arrays.
    """

    def __init__(
        self,
        num_tags: int,
        *,
        allowed_transitions: Mask | None = None,
        allowed_start: Mask | None = None,
        allowed_end: Mask | None = None,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__()
        num_tags = as_number("num_tags", num_tags)
        if num_tags < 1:
            raise ValueError(f"CRF: expected num_tags to be at least 1, but got {num_tags}")
        self.num_tags = num_tags

        def parameter(*shape: int) -> nn.Parameter:
            return nn.Parameter(torch.empty(shape, device=device, dtype=dtype))

        self.transitions = parameter(num_tags, num_tags)
        self.start_transitions = parameter(num_tags)
        self.end_transitions = parameter(num_tags)
        self._constrain(
            allowed_transitions=allowed_transitions,
            allowed_start=allowed_start,
            allowed_end=allowed_end,
        )
        self.reset_parameters()

    @classmethod
    def from_labels(
        cls: type[AnyCRF],
        labels: Sequence[str] | Mapping[int, str],
        **options: Any,  # noqa: ANN401
    ) -> AnyCRF:
        """A CRF that allows just the well-formed sequences of tags.

        Args:
            labels: The name of each tag, such as "O", "B-PER" and "I-PER", or an `id2label`. With
                any that start with E, S, L or U, the scheme is BIOES or BILOU, and else BIO.
            options: For the constructor.
        """
        transitions, start, end = allowed_by_names(labels)
        return cls(
            len(start),
            allowed_transitions=transitions,
            allowed_start=start,
            allowed_end=end,
            **options,
        )

    def reset_parameters(self) -> None:
        """Makes all allowed paths equally likely, but for the emissions."""
        for scores in (self.transitions, self.start_transitions, self.end_transitions):
            nn.init.zeros_(scores)

    def forward(self, *arguments: Any, **options: Any) -> Tensor:  # noqa: ANN401
        """See `loss`."""
        return self.loss(*arguments, **options)

    def loss(
        self,
        emissions: Tensor,
        tags: Indices | Mask,
        lengths: Indices | None = None,
        reduction: str = "mean",
        *,
        mask: Mask | None = None,
        ignore_index: int = -100,
    ) -> Tensor:
        """The negative log-likelihood of `tags`. If they are forbidden it is inf, with gradient 0.

        Args:
            emissions: The score of each tag at each step.
            tags: (B, T) or (T), and any number where a step is skipped. For partial labels, bool
                in the shape of `emissions`: the tags that a step may have.
            lengths: How many steps of each sequence are not padding.
            reduction: "none", "sum", "mean" over the sequences, or "token_mean" over the steps
                that are not skipped.
            mask: Bool or integer. It may have holes, and padding on the left.
            ignore_index: A step with this tag is skipped too.
        """
        check_reduction("CRF", reduction, "token_mean")
        dtype = self._check_emissions(emissions)
        given = beside(emissions, tags)
        is_partial = given.dtype == torch.bool
        check_steps(
            "bool tags" if is_partial else "tags",
            given,
            emissions.shape[: None if is_partial else -1],
        )
        given = given if is_partial else given.long()
        steps = Steps(emissions, lengths, mask, None if is_partial else given != ignore_index)

        # The loss and its gradient are small differences of large sums, which float32 would lose.
        scores = steps.packed(emissions).double()
        scores = scores - scores.detach().amax(-1, keepdim=True).nan_to_num(0, 0, 0)
        rest = (*self._scores(torch.float64), steps.lengths)
        if is_partial:
            own = chain_log_partition(scores.where(steps.packed(given), -torch.inf), *rest)
        else:
            own = ops._chain_score.default(scores, *rest, steps.packed(given))
        losses = (chain_log_partition(scores, *rest) - own).clamp_min(0)
        losses = losses.where(own != -torch.inf, torch.inf)

        if reduction == "token_mean":
            count = emissions.shape[:-1].numel() if steps.lengths is None else steps.lengths.sum()
            losses = losses.sum() / count
        elif reduction != "none":
            losses = losses.sum() if reduction == "sum" else losses.mean()
        return losses.to(dtype)

    def marginals(
        self, emissions: Tensor, lengths: Indices | None = None, *, mask: Mask | None = None
    ) -> Tensor:
        """The probability of each tag at each step, and 0 where a step is skipped."""
        dtype, steps = self._check_emissions(emissions), Steps(emissions, lengths, mask)
        scores = steps.packed(emissions).to(dtype)
        return steps.unpacked(chain_marginals(scores, *self._scores(dtype), steps.lengths))

    def decode(
        self, emissions: Tensor, lengths: Indices | None = None, *, mask: Mask | None = None
    ) -> Tensor:
        """The likeliest tags, (B, T) or (T), and -1 where a step is skipped."""
        dtype, steps = self._check_emissions(emissions), Steps(emissions, lengths, mask)
        scores = steps.packed(emissions).to(dtype)
        return steps.unpacked(chain_viterbi(scores, *self._scores(dtype), steps.lengths).paths)

    def extra_repr(self) -> str:
        return f"num_tags={self.num_tags}"

    def _check_emissions(self, emissions: Tensor) -> torch.dtype:
        """Returns the dtype of the results."""
        shape, device = tuple(emissions.shape), self.transitions.device
        is_shaped = len(shape) in (2, 3) and shape[-1] == self.num_tags and shape[-2] > 0
        if not (is_shaped and emissions.is_floating_point() and emissions.device == device):
            raise RuntimeError(
                f"CRF: expected emissions to be floating, of shape (B, T, {self.num_tags}) or "
                f"(T, {self.num_tags}) with T > 0, and on {device}, but got {emissions.dtype} "
                f"of shape {shape} on {emissions.device}"
            )
        return torch.promote_types(emissions.dtype, torch.float32)

    def _scores(self, dtype: torch.dtype) -> tuple[Tensor, Tensor, Tensor]:
        return (
            self._constrained("allowed_transitions", self.transitions.to(dtype)),
            self._constrained("allowed_start", self.start_transitions.to(dtype)),
            self._constrained("allowed_end", self.end_transitions.to(dtype)),
        )
