"""Where an image is weak: every pixel, tried at every corner colour."""

from onepixel_fast.api.maps.sweep import vulnerability_map
from onepixel_fast.api.maps.vulnerability import VulnerabilityMap

__all__ = ["VulnerabilityMap", "vulnerability_map"]
