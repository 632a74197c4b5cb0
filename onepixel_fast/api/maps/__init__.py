"""Where an image is weak: every pixel, tried at every corner colour."""

from onepixel_fast.api.maps.sweep import vulnerability_map

__all__ = ["vulnerability_map"]
