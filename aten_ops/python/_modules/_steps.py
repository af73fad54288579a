"""Moves the steps of a CRF that count to the front, and results back, without waiting for a GPU."""

import torch
from torch import Tensor

from .._functions._arguments import Indices, Mask, as_indices, as_lengths


def check_steps(name: str, given: Tensor, *shapes: torch.Size) -> None:
    if given.is_floating_point() or given.is_complex() or all(given.shape != s for s in shapes):
        raise RuntimeError(
            f"CRF: expected {name} to be integer or bool, of shape {tuple(shapes[0])}, "
            f"but got {given.dtype} of shape {tuple(given.shape)}"
        )


def beside(emissions: Tensor, given: Indices | Mask) -> Tensor:
    tensor = as_indices(given, "cpu")
    # A clone is not pinned, so it may change as soon as the copy has been queued.
    is_there = tensor.device == emissions.device
    return tensor if is_there else tensor.clone().to(emissions.device, non_blocking=tensor.is_cpu)


class Steps:
    """`lengths` counts those that lie within the given lengths, and that each mask has."""

    def __init__(self, emissions: Tensor, lengths: Indices | None, *masks: Mask | None) -> None:
        shape = emissions.shape[:-1]
        self.lengths = as_lengths(lengths, emissions)
        self.places: Tensor | None = None
        if self.lengths is not None:
            check_steps("lengths", self.lengths, shape[:-1])
        given = [beside(emissions, mask) for mask in masks if mask is not None]
        if not given:
            return
        for mask in given:
            check_steps("mask", mask, shape)
        counts = given[0].bool() if len(given) == 1 else given[0].logical_and(given[1])
        if self.lengths is None:
            self.lengths = total = counts.sum(-1)
        else:
            limits = self._checked(self.lengths, emissions)
            counts = counts & (torch.arange(shape[-1], device=limits.device) < limits[..., None])
            total = counts.sum(-1)
            # The operators report one that is out of range.
            self.lengths = total.where((limits >= 0) & (limits <= shape[-1]), limits)
        skipped = total[..., None] + (~counts).cumsum(-1)
        self.places = counts.cumsum(-1).where(counts, skipped) - 1

    @staticmethod
    def _checked(lengths: Tensor, emissions: Tensor) -> Tensor:
        steps = emissions.size(-2)
        if lengths.is_cpu and emissions.is_cuda and ((lengths < 0) | (lengths > steps)).any():
            raise RuntimeError(
                f"CRF: expected each of lengths to be in [0, {steps}], but got {lengths.tolist()}"
            )
        return beside(emissions, lengths)

    def packed(self, values: Tensor) -> Tensor:
        if self.places is None:
            return values
        dim, places = self._along(self.places, values)
        return torch.zeros_like(values).scatter(dim, places, values)

    def unpacked(self, values: Tensor) -> Tensor:
        return values if self.places is None else values.gather(*self._along(self.places, values))

    @staticmethod
    def _along(places: Tensor, values: Tensor) -> tuple[int, Tensor]:
        same_rank = places if places.dim() == values.dim() else places[..., None]
        return places.dim() - 1, same_rank.expand_as(values)
