"""How a mesh splits the classes and the tokens of a loss."""

from __future__ import annotations

import math
from itertools import compress
from typing import TYPE_CHECKING

import torch
from torch import Tensor

if TYPE_CHECKING:
    from torch.distributed.tensor import DTensor, Placement

ELSEWHERE = -1  # a shard's ignore_index


def dim_of(placement: Placement, tensor: Tensor) -> int | None:
    dim: int | None = getattr(placement, "dim", None)
    return None if dim is None else dim % tensor.dim()


class Shards:
    """Each axis of the mesh splits the classes, or a dimension of the tokens, or nothing."""

    def __init__(self, by_class: DTensor, class_dim: int, by_token: Tensor) -> None:
        """`by_token` has the tokens' dimensions, and one more after them."""
        from torch.distributed.tensor._utils import compute_local_shape_and_global_offset

        self.mesh, self.shape = by_class.device_mesh, by_token.shape[:-1]
        self.classes = by_class.shape[class_dim]
        self.splits_classes = [dim_of(x, by_class) == class_dim for x in by_class.placements]
        dims = [dim_of(x, by_token) for x in self.whole(by_token).placements]
        self.token_dims = [
            None if is_split or dim == len(self.shape) else dim
            for dim, is_split in zip(dims, self.splits_classes, strict=True)
        ]
        (self.count,), (self.first,) = compute_local_shape_and_global_offset(
            (self.classes,), self.mesh, self.placements(0, None)
        )

    def whole(self, tensor: Tensor) -> DTensor:
        """A plain tensor counts as the same on all ranks."""
        from torch.distributed.tensor import DTensor

        return tensor if isinstance(tensor, DTensor) else DTensor.from_local(tensor, self.mesh)

    def placements(
        self, class_dim: int | None, token_dim: int | None, *, of_gradient: bool = False
    ) -> list[Placement]:
        """Of a tensor with its classes there, and its tokens from there on."""
        from torch.distributed.tensor import Partial, Replicate, Shard

        def place(dim: int | None, shift: int) -> Placement:
            return (
                (Partial() if of_gradient else Replicate()) if dim is None else Shard(dim + shift)
            )

        return [
            place(class_dim, 0)
            if is_split
            else Replicate()
            if dim is None
            else place(token_dim, dim)
            for dim, is_split in zip(self.token_dims, self.splits_classes, strict=True)
        ]

    def local(self, tensor: Tensor, class_dim: int | None, token_dim: int | None) -> Tensor:
        moved = self.whole(tensor).redistribute(placements=self.placements(class_dim, token_dim))
        return moved.to_local(
            grad_placements=self.placements(class_dim, token_dim, of_gradient=True)
        )

    def own_index(self, index: Tensor, ignore_index: int) -> tuple[Tensor, Tensor]:
        """And where it is not ignored. One that is out of range stays so, for the error."""
        index = self.local(index, None, 0)
        is_counted = index != ignore_index
        own = index - self.first
        is_elsewhere = (index >= 0) & (index < self.classes) & ((own < 0) | (own >= self.count))
        own = own.where(index >= 0, self.classes)
        return own.masked_fill(is_elsewhere | ~is_counted, ELSEWHERE), is_counted

    def _joined(
        self, local: Tensor, placements: list[Placement], shape: tuple[int, ...]
    ) -> DTensor:
        from torch.distributed.tensor import DTensor

        strides = torch.empty(shape, device="meta").stride()
        return DTensor.from_local(
            local, self.mesh, placements, shape=torch.Size(shape), stride=strides
        )

    def exchange(self, *numbers: Tensor) -> tuple[Tensor, ...]:
        """Each with a new first dimension, for the shards."""
        shards = math.prod(compress(self.mesh.shape, self.splits_classes))
        stack = torch.stack([x.double() for x in numbers])[None]
        joined = self._joined(stack, self.placements(0, 2), (shards, len(numbers), *self.shape))
        return joined.redistribute(placements=self.placements(None, 2)).to_local().unbind(1)

    def of_tokens(self, local: Tensor, dtype: torch.dtype) -> DTensor:
        return self._joined(local.to(dtype), self.placements(None, 0), tuple(self.shape))
