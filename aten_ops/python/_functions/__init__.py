"""The operators as typed functions, in a module for each family."""

from .chain import ScoresAndPaths
from .products import ValuesAndIndices

# Pickles name these classes as they did in 0.1.0, and torch.load's allow-list goes by that name.
ScoresAndPaths.__module__ = ValuesAndIndices.__module__ = __name__
