"""Where an image is weak: every pixel, tried at every corner colour."""

from onepixel_fast.maps.sweep import vulnerability_map
from onepixel_fast.maps.vulnerability import VulnerabilityMap

__all__ = ["VulnerabilityMap", "vulnerability_map"]
