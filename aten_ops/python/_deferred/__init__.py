"""Lets any model's own loss run as `linear_cross_entropy`, by putting off its last layer."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils._pytree import tree_map_only

from .layer import Layer, Outcomes
from .logits import defer


class DeferredLogitsHandle(Outcomes):
    """What `defer_logits` returns. As a context manager, it calls `remove` at the end.

    Attributes:
        fused: How many losses were computed without the logits.
        computed: How often the logits were computed after all.
        forced_by: For each call that made them be, by its name, how often it did. The layer
            itself is "linear", when its operands are not for our operators.
    """

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self._hook = module.register_forward_pre_hook(self)

    def remove(self) -> None:
        """Makes the layer an ordinary one again."""
        self._hook.remove()

    def __enter__(self) -> DeferredLogitsHandle:
        return self

    def __exit__(self, *_: object) -> None:
        self.remove()

    def __call__(
        self, module: nn.Module, arguments: tuple[object, ...]
    ) -> tuple[object, ...] | None:
        # A compiler or a transform makes its own use of the logits.
        if torch.compiler.is_compiling() or not torch.is_grad_enabled() or _is_transformed():
            return None
        # It counts as computed until it is deferred.
        self.forced_by["linear"] += 1
        if not arguments or type(arguments[0]) is not Tensor:
            return None
        marked = arguments[0].as_subclass(_MarkedInput)
        marked.caller = (self, getattr(module, "_is_fsdp_managed_module", False))
        return marked, *arguments[1:]


def _is_transformed() -> bool:
    return (
        torch._C._are_functorch_transforms_active()
        or torch.autograd.forward_ad._current_level >= 0
        or torch._C._is_tracing()
    )


class _MarkedInput(Tensor):
    """An ordinary tensor, except that the first `linear` of it is deferred.

    So the module keeps its class and its own `forward`.
    """

    caller: tuple[Outcomes, bool] | None = None

    @classmethod
    def __torch_function__(
        cls,
        func: Callable[..., object],
        types: Sequence[type],
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> object:
        caller = getattr(args[0], "caller", None) if func is functional.linear and args else None
        with torch._C.DisableTorchFunctionSubclass():
            if caller is None and len(types) == 1:
                return func(*args, **(kwargs or {}))
            plain, named = tree_map_only(cls, lambda x: x.as_subclass(Tensor), (args, kwargs or {}))
        if caller:
            args[0].caller = None
            if layer := Layer.of(*caller, *plain, **named):
                layer.outcomes.forced_by -= Counter(["linear"])
                return defer(layer)
        return func(*plain, **named)


def defer_logits(head: nn.Module) -> DeferredLogitsHandle:
    """Makes `F.cross_entropy` of a model's logits run as `linear_cross_entropy`.

    While gradients are on, `head` returns a tensor that stands for its logits. Casts, views of the
    leading dimensions, scaling, a tanh softcap and an added bias are noted, and go into the loss.
    Any other use computes the logits, once. So only the saving can be lost.

    Args:
        head: The model's last layer: an `nn.Linear`, or an adapter around one. If its logits are
            deferred already, as in a deep copy, this returns the handle that it has.
    """
    weight = getattr(head, "weight", None)
    if not isinstance(head, nn.Module) or not isinstance(weight, Tensor) or weight.dim() != 2:
        raise TypeError(
            "aten_ops.defer_logits: expected head to be a linear layer, such as"
            f" model.get_output_embeddings(), but got {type(head).__name__}"
        )
    hooks = head._forward_pre_hooks.values()
    present = [hook for hook in hooks if isinstance(hook, DeferredLogitsHandle)]
    return present[0] if present else DeferredLogitsHandle(head)
