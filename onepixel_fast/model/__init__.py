"""A loaded model: `load_model`, the named models, and the checks that a model must pass."""

from onepixel_fast.model.model import Model

__all__ = ["Model"]
