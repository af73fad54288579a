"""The operators as torch.nn modules, in a Python module for each family."""

from .chain import CRF
from .losses import MultiMarginLoss

# Pickles name these classes as they did in 0.1.0, and torch.load's allow-list goes by that name.
CRF.__module__ = MultiMarginLoss.__module__ = __name__
