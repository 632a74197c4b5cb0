"""Finds the few pixels that make an image classifier change its answer."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from onepixel_fast.api.attack import attack as attack
    from onepixel_fast.api.audit import audit as audit
    from onepixel_fast.api.compare import compare as compare
    from onepixel_fast.api.demo import run_demo as run_demo
    from onepixel_fast.api.inspect import inspect_model as inspect_model
    from onepixel_fast.api.maps import vulnerability_map as vulnerability_map
    from onepixel_fast.api.paper import repeat_paper as repeat_paper
    from onepixel_fast.api.progress import Work as Work
    from onepixel_fast.api.torch_attack import TorchAttack as TorchAttack
    from onepixel_fast.api.verify import verify_run as verify_run
    from onepixel_fast.core.errors import ClusterError as ClusterError
    from onepixel_fast.core.errors import InputError as InputError
    from onepixel_fast.core.result import Result as Result
    from onepixel_fast.core.results import Results as Results
    from onepixel_fast.core.summary import Summary as Summary
    from onepixel_fast.model import Model as Model
    from onepixel_fast.model.loader import load_model as load_model
    from onepixel_fast.runs import load_results as load_results
    from onepixel_fast.runs.report import write_report as write_report
    from onepixel_fast.strategies import DE as DE
    from onepixel_fast.strategies import Guided as Guided
    from onepixel_fast.strategies import Random as Random
    from onepixel_fast.strategies import Screened as Screened
    from onepixel_fast.strategies import SparseRS as SparseRS

__version__ = "0.2.0"

# Each name is imported on first use, so that the command line starts without NumPy or ONNX Runtime.
_HOMES = {
    "ClusterError": "core.errors",
    "DE": "strategies",
    "Guided": "strategies",
    "InputError": "core.errors",
    "Model": "model",
    "Random": "strategies",
    "Result": "core.result",
    "Results": "core.results",
    "SparseRS": "strategies",
    "Summary": "core.summary",
    "Screened": "strategies",
    "TorchAttack": "api.torch_attack",
    "audit": "api.audit",
    "attack": "api.attack",
    "compare": "api.compare",
    "inspect_model": "api.inspect",
    "repeat_paper": "api.paper",
    "run_demo": "api.demo",
    "Work": "api.progress",
    "load_model": "model.loader",
    "load_results": "runs",
    "verify_run": "api.verify",
    "vulnerability_map": "api.maps",
    "write_report": "runs.report",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
