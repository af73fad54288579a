"""The operators as typed functions, in a module for each family."""

from .alignment import LabelsAndScores, TokenSpan
from .chain import Bands, Filtered, Posterior, ScoresAndPaths
from .losses import TokenLogProbs
from .products import ValuesAndIndices
from .sampling import Samples, SamplingProcessor

# Pickles name these classes by this package, and torch.load's allow-list goes by that name.
for _class in (
    Bands,
    Filtered,
    Posterior,
    LabelsAndScores,
    Samples,
    SamplingProcessor,
    ScoresAndPaths,
    TokenLogProbs,
    TokenSpan,
    ValuesAndIndices,
):
    _class.__module__ = __name__
