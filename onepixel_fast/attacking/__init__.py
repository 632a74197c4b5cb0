"""The attack as users call it: from a model and images as they keep them, to results."""

from onepixel_fast.attacking.running import attack

__all__ = ["attack"]
