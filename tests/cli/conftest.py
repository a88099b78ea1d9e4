import pytest

from clearlearn.cli.app import run


@pytest.fixture
def command(tmp_path, monkeypatch, capfd):
    """Runs a command line in an empty folder. Each test file adds its own inputs."""
    monkeypatch.chdir(tmp_path)

    def call(line, status=0):
        code = run(line.split())
        printed = capfd.readouterr()
        assert code == status, printed.err
        return printed

    return call
