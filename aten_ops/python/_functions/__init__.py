"""The operators as typed functions, in a module for each family."""

from .chain import ScoresAndPaths
from .losses import TokenLogProbs
from .products import ValuesAndIndices

# Pickles name these classes by this package, and torch.load's allow-list goes by that name.
ScoresAndPaths.__module__ = TokenLogProbs.__module__ = ValuesAndIndices.__module__ = __name__
