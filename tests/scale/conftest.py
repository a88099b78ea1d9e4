import pytest

from clearlearn.core import stream


@pytest.fixture(autouse=True)
def small_sample(monkeypatch):
    """So that a few thousand rows are many more than the sample."""
    monkeypatch.setattr(stream, "_SAMPLE_ROWS", 2000)


@pytest.fixture(scope="session")
def cluster():
    """Worker processes on loopback."""
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as running:
        yield running


@pytest.fixture
def client(cluster):
    with cluster.get_client() as connected:
        yield connected
