"""Which dimensions of each operator are independent, and from that its vmap and DTensor rules."""

from .._families import modules_in
from .._imports import after_import
from . import _sharding, _vmap
from ._signature import RULES

modules_in(__name__)
_vmap.register(RULES)
after_import("torch.distributed.tensor", lambda: _sharding.register(RULES))
