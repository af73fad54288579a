"""Which dimensions of each operator are independent, and from that its vmap and DTensor rules."""

import torch

from .._families import modules_in
from . import _sharding, _vmap
from ._signature import RULES

modules_in(__name__)
_vmap.register(RULES)
if torch.distributed.is_available():
    _sharding.register(RULES)
