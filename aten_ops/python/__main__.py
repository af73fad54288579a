"""Prints what is installed, and checks and times each operator on this machine."""

import platform
import statistics
import sys
import time
from functools import partial

import torch
from torch import Tensor

from . import __version__, built_with_cuda
from ._checks import Case, Function
from ._families import modules_in
from ._library import BUILD, ops


def _cases(device: str) -> list[Case]:
    random, scale = partial(torch.randn, device=device), 16 if device == "cuda" else 1
    families = modules_in(f"{__package__}._checks")
    return [case for family in families for case in family.cases(random, scale)]


def _milliseconds(function: Function, inputs: tuple[Tensor, ...]) -> float:
    def once() -> float:
        start = time.perf_counter()
        if function(*inputs).is_cuda:
            torch.cuda.synchronize()
        return time.perf_counter() - start

    return statistics.median(once() for _ in range(9)) * 1e3


def _check(case: Case) -> bool:
    expected = case.stock(*(x.double() if x.is_floating_point() else x for x in case.inputs))
    error = (case.ours(*case.inputs) - expected).abs().max() / expected.abs().max()
    is_right = bool(error < 1e-5)
    times = "".join(f"{_milliseconds(f, case.inputs):>10.3f} ms" for f in (case.ours, case.stock))
    print(f"{case.name:<20}{times}   {'ok' if is_right else 'WRONG'}")
    return is_right


def main() -> int:
    has_gpu = torch.cuda.is_available()
    cuda = f"and CUDA kernels for {BUILD.architectures}" if built_with_cuda() else "only"
    print(f"aten_ops {__version__} (CPU kernels {cuda})")
    print(f"torch {torch.__version__}, Python {platform.python_version()}")
    print(f"CPU: {torch.backends.cpu.get_cpu_capability()}, {torch.get_num_threads()} threads")
    print(f"GPU: {torch.cuda.get_device_name() if has_gpu else 'none'}")
    if torch.version.hip:
        print("This torch is a ROCm build. For that, aten_ops has only its CPU kernels.")
    uses_gpu = has_gpu and built_with_cuda()
    missing = uses_gpu and ops._missing_code(torch.device("cuda", torch.cuda.current_device()))
    if missing:
        print(f"The GPU is NOT USED: {missing}")
    verdicts = [not missing]
    for device in ["cpu", "cuda"] if uses_gpu and not missing else ["cpu"]:
        print(f"\n{device + ', float32':<20}{'aten_ops':>13}{'stock':>13}   against float64")
        verdicts += [_check(case) for case in _cases(device)]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
