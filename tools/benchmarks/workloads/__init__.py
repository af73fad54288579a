"""What is timed. Each module's CASES has, for each device, one line a case."""

from benchmarks.results import MICROSECOND, Target
from benchmarks.trial import Workload

# A workload and its targets. One without is a known weak spot, timed so that the page shows it.
Case = tuple[Workload] | tuple[Workload, Target] | tuple[Workload, Target, Target]
Cases = dict[str, list[Case]]


def within(ratio: float, reference: str) -> Target:
    return Target(reference, ratio)


def faster(factor: float, reference: str) -> Target:
    return Target(reference, 1 / factor)


def microseconds(time: float) -> Target:
    return Target(MICROSECOND, time)
