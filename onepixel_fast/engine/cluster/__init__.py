"""Runs on many processes or machines, by handing chunks of images to Dask."""

from importlib.util import find_spec

from onepixel_fast.core.errors import InputError

if find_spec("distributed") is None:
    raise InputError("Workers and clusters need Dask; install it with: pip install 'onepixel-fast[cluster]'")

from onepixel_fast.engine.cluster.client import Cluster

__all__ = ["Cluster"]
