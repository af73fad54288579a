"""The clocks. Each returns the median time of a call, in microseconds."""

import statistics
import time
from collections.abc import Callable

import torch

Call = Callable[[], object]

GRAPH_ELEMENTS = 2**20  # up to here, launching takes longer than the kernel
CALLS_PER_GRAPH = 20
CALLS_PER_REPEAT = 200  # so few that the GPU's queue never fills


def _wall(call: Call) -> float:
    start = time.perf_counter()
    call()
    return (time.perf_counter() - start) * 1e6


def on_cpu(call: Call, microseconds: int = 100_000) -> float:
    # The warm-up also lets the allocator settle on reusing the output's memory.
    estimate = min(_wall(call) for _ in range(2))
    repeats = min(max(int(microseconds / estimate), 1), 200)
    return statistics.median(_wall(call) for _ in range(repeats))


def _between_events(call: Call, before_each: Call, repeats: int) -> float:
    events = [[torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(repeats)]
    # The GPU waits while the host fills its queue, so that no launch delay is timed.
    torch.cuda._sleep(repeats * 800_000)
    for start, end in events:
        before_each()
        start.record()
        call()
        end.record()
    torch.cuda.synchronize()
    return statistics.median(float(start.elapsed_time(end)) for start, end in events) * 1e3


def _for_a_while(call: Call, before_each: Call) -> float:
    call()
    estimate = _between_events(call, before_each, 1)
    return _between_events(call, before_each, min(max(int(30_000 / estimate), 5), 31))


def on_gpu(call: Call) -> float:
    """Device time, with L2 flushed before each call."""
    l2_bytes = torch.cuda.get_device_properties().L2_cache_size
    flush = torch.empty(5 * l2_bytes, dtype=torch.uint8, device="cuda").zero_
    return _for_a_while(call, flush)


def at_full_power(call: Call) -> float:
    """Device time of a long call, once the power limit has set the GPU's clock for it."""

    def mean_of(calls: int) -> float:
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        for _ in range(calls):
            call()
        end.record()
        torch.cuda.synchronize()
        return float(start.elapsed_time(end)) * 1e3 / calls

    calls = max(int(120_000 / mean_of(1)), 1)
    mean_of(calls)
    return mean_of(calls)


def in_graph(call: Call) -> float:
    """Device time, by replaying a CUDA graph of several calls."""
    call()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(CALLS_PER_GRAPH):
            call()
    return _for_a_while(graph.replay, lambda: None) / CALLS_PER_GRAPH


def on_host(repeat: Call) -> float:
    """Host time, for a function that makes CALLS_PER_REPEAT calls and does not wait for them."""

    def once() -> float:
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        return _wall(repeat)

    return statistics.median(once() for _ in range(51)) / CALLS_PER_REPEAT


def wall(call: Call, microseconds: int = 100_000) -> float:
    """Host time, with any GPU idle before and after."""

    def whole_call() -> None:
        call()
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()

    return on_cpu(whole_call, microseconds)


def briefly(call: Call) -> float:
    """Wall time, for one of very many cases."""
    return wall(call, 4_000)


def in_softmax(call: Call) -> float:
    """The profiler's mean device time for softmax and log_softmax, forward and backward."""
    calls = 20
    call()
    with torch.profiler.profile(acc_events=True) as profile:
        for _ in range(calls):
            call()
        torch.cuda.synchronize()
    names = ("aten::_softmax", "aten::_log_softmax")
    events = (event for event in profile.key_averages() if event.key.startswith(names))
    return float(sum(event.device_time_total for event in events)) / calls


def clock_for(device: str, elements: int) -> Callable[[Call], float]:
    if device == "cpu":
        return on_cpu
    return in_graph if elements <= GRAPH_ELEMENTS else on_gpu
