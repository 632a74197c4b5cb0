import pytest

from tests.cluster.processes import Processes


@pytest.fixture
def processes(tmp_path):
    with Processes(tmp_path) as started:
        yield started


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """A scheduler and two workers, for the tests that leave them whole."""
    with Processes(tmp_path_factory.mktemp("cluster")) as started:
        started.scheduler()
        started.worker()
        started.worker(threads=2)
        with started.client() as client:
            client.wait_for_workers(2, timeout=60)
        yield started
