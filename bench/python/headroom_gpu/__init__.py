"""Checks, profiles and times attention kernels, and finds the sizes at which they break.

Importing this package loads neither PyTorch nor CUDA. Headroom's own kernels are in `headroom_gpu.kernels`.
"""

from headroom_gpu.api import compare, find, load, plan, run
from headroom_gpu.call import Call, Unsupported
from headroom_gpu.command import BadInput, HeadroomError, Unavailable
from headroom_gpu.findings import Cliff, EdgePoint, Findings, PredictedLimit
from headroom_gpu.results import ComparedCase, Comparison, Result, Row

__all__ = [
    "BadInput",
    "Call",
    "Cliff",
    "ComparedCase",
    "Comparison",
    "EdgePoint",
    "Findings",
    "HeadroomError",
    "PredictedLimit",
    "Result",
    "Row",
    "Unavailable",
    "Unsupported",
    "compare",
    "find",
    "load",
    "plan",
    "run",
]
