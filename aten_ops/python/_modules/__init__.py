"""The operators as torch.nn modules, in a Python module for each family."""

from .chain import CRF
from .losses import CrossEntropyLoss, MultiMarginLoss

# Pickles name these classes by this package, and torch.load's allow-list goes by that name.
CRF.__module__ = CrossEntropyLoss.__module__ = MultiMarginLoss.__module__ = __name__
