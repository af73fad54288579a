"""The operators as torch.nn modules, in a Python module for each family."""

from .alignment import CTCLoss
from .chain import CRF
from .losses import CrossEntropyLoss, MultiMarginLoss

# Pickles name these classes by this package, and torch.load's allow-list goes by that name.
for _class in (CRF, CTCLoss, CrossEntropyLoss, MultiMarginLoss):
    _class.__module__ = __name__
