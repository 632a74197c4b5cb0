"""The bundled networks, and the torch code that defines, trains and exports them."""

from pathlib import Path

FOLDER = Path(__file__).parent
