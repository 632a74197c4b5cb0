"""The bundled networks, and the torch code that defines, trains and exports them."""
