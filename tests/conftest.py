import subprocess
import sys
from functools import partial
from pathlib import Path

import cloudpickle
import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets, which is kept beside the project."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not beside the project")
    return folder


# The cap is on private memory, so address space that is only reserved does not count.
_CAPPED = """
import pickle, resource, sys
cap, answer = int(sys.argv[1]) * 2**20, sys.argv[2]
resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
result = pickle.load(sys.stdin.buffer)()
with open(answer, "wb") as file:
    pickle.dump(result, file)
"""


@pytest.fixture
def capped(tmp_path):
    """The result of a function, called in a new process whose memory and time are capped.

    An exception, a crash or a hang fails the test.
    """
    if sys.platform != "linux":
        pytest.skip("the memory cap needs Linux")

    def call(work, *arguments, megabytes=2000, seconds=200):
        cloudpickle.register_pickle_by_value(sys.modules[work.__module__])
        job, answer = cloudpickle.dumps(partial(work, *arguments)), tmp_path / "answer.pickle"
        command = [sys.executable, "-X", "faulthandler", "-c", _CAPPED, str(megabytes), answer]
        subprocess.run(command, input=job, timeout=seconds, check=True)
        return cloudpickle.loads(answer.read_bytes())

    return call
