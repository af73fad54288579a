"""A CRF's masks of what is allowed, which keep their values wherever the module goes."""

from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from .._functions._arguments import Mask

RANKS = {"allowed_transitions": 2, "allowed_start": 1, "allowed_end": 1}

Own = TypeVar("Own", bound="Constrained")


class Constrained(nn.Module):
    """The masks are buffers. The meta device holds no values, so these wait in `_parked`.

    A mask that never had values stays on the meta device until a checkpoint gives it some.
    """

    num_tags: int
    transitions: nn.Parameter
    allowed_transitions: Tensor | None
    allowed_start: Tensor | None
    allowed_end: Tensor | None
    _parked: dict[str, Tensor]

    def _constrain(self, **masks: Mask | None) -> None:
        self._parked = {}
        for name, given in masks.items():
            self.register_buffer(name, None)
            if given is not None:
                mask = given if isinstance(given, Tensor) else torch.tensor(given, device="cpu")
                self._check(name, mask)
                self._place(name, None if mask.is_meta else mask.clone(), self.transitions.device)

    def _constrained(self, name: str, scores: Tensor) -> Tensor:
        if self._buffers[name] is None or scores.is_meta:
            return scores
        mask = self._values(name)
        if mask is None:
            raise RuntimeError(
                f"CRF: expected {name} to have values, but it was made on the meta device, and no "
                "checkpoint has held it. Give it as a list, a NumPy array or a tensor on the CPU."
            )
        return scores.where(mask.to(scores.device), -torch.inf)

    def _shape(self, name: str) -> tuple[int, ...]:
        return (self.num_tags,) * RANKS[name]

    def _check(self, name: str, mask: Tensor) -> None:
        if mask.dtype != torch.bool or mask.shape != self._shape(name):
            raise ValueError(
                f"CRF: expected {name} to be torch.bool of shape {self._shape(name)}, "
                f"but got {mask.dtype} of shape {tuple(mask.shape)}"
            )

    def _values(self, name: str) -> Tensor | None:
        mask = self._buffers[name]
        return self._parked.get(name) if mask is None or mask.is_meta else mask

    def _all_values(self) -> dict[str, Tensor | None]:
        return {name: self._values(name) for name in RANKS if self._buffers[name] is not None}

    def _place(self, name: str, values: Tensor | None, device: torch.device) -> None:
        self._parked.pop(name, None)
        if values is None:
            values = torch.empty(self._shape(name), dtype=torch.bool, device="meta")
        elif device.type == "meta":
            self._parked[name] = values.cpu()
        self._buffers[name] = values if values.is_meta else values.to(device)

    def _apply(self: Own, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Own:
        # to_empty() comes here too.
        before = self._all_values()
        apply: Callable[..., object] = super()._apply
        apply(fn, recurse)
        for name, values in before.items():
            self._place(name, values, getattr(self, name).device)
        return self

    def __setattr__(self, name: str, value: Any) -> None:  # noqa: ANN401
        # from_pretrained marks what it has loaded, and puts empty memory in place of the rest.
        if (
            name not in RANKS
            or not isinstance(value, Tensor)
            or hasattr(value, "_is_hf_initialized")
        ):
            super().__setattr__(name, value)
        elif (old := self._buffers.get(name)) is not None and old.is_meta:
            self._place(name, self._values(name), value.device)
        elif self.transitions.is_meta:
            self._place(name, None if value.is_meta else value, self.transitions.device)
        else:
            super().__setattr__(name, value)

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *rest: Any) -> None:  # noqa: ANN401
        """A state without masks, as pytorch-crf and 0.1.0 write it, leaves ours as they are."""
        masks = self._all_values()
        for name in RANKS:
            if (stored := state_dict.get(prefix + name)) is not None:
                self._check(name, stored)
                masks[name] = masks.get(name) if stored.is_meta else stored.clone()
        for name, values in masks.items():
            if values is not None:
                state_dict[prefix + name] = self._buffers[name] = values
        load: Callable[..., None] = super()._load_from_state_dict
        load(state_dict, prefix, *rest)
        for name, values in masks.items():
            self._place(name, values, self.transitions.device)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A pickle of 0.1.0 kept the masks out of its state_dict."""
        restore: Callable[..., None] = super().__setstate__
        restore({"_parked": {}} | state)
        self._non_persistent_buffers_set -= RANKS.keys()
