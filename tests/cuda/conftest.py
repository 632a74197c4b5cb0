"""A test that takes `card` runs in another process, where the stand-in is loaded, since that cannot be undone."""

import contextlib
import gc
import logging.handlers
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from unittest import mock

import pytest

from onepixel_fast.classifiers import cuda
from tests.cuda import stand_in


@pytest.fixture(scope="session")
def libraries(tmp_path_factory):
    if obstacle := stand_in.obstacle():
        pytest.skip(obstacle)
    return stand_in.build(tmp_path_factory.mktemp("null_cuda"))


@pytest.fixture(scope="session")
def card(libraries):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), stand_in.load, [libraries]) as process:
        yield process


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    code = pyfuncitem.obj.__code__
    arguments = {name: pyfuncitem.funcargs[name] for name in code.co_varnames[: code.co_argcount]}
    if "card" not in arguments:
        return None
    arguments.pop("card").submit(_run, pyfuncitem.obj, arguments).result()
    return True


class _Card(stand_in.Card):
    """`lines` are the warnings that a user would see. The stand-in's zeros pass for right, until `be_honest`."""

    def __init__(self, handler, patches):
        vars(self).update(_handler=handler, be_honest=patches.close)

    @property
    def lines(self):
        return [record.getMessage() for record in self._handler.buffer]


def _run(test, arguments):
    logger, handler = logging.getLogger("onepixel_fast"), logging.handlers.BufferingHandler(1000)
    logger.addHandler(handler)
    cuda.say_once.cache_clear()
    with contextlib.ExitStack() as patches:
        patches.enter_context(mock.patch.object(cuda, "matches_cpu", return_value=True))
        card = _Card(handler, patches)
        card.limit, card.unsupported, card.cards = 80 * 2**30, 0, 1
        try:
            test(card=card, **arguments)
        finally:
            logger.removeHandler(handler)
            gc.collect(1)
