import pytest

from clearlearn.core.errors import InputError
from clearlearn.tables.reader import ReadOptions, open_table


@pytest.fixture
def read(tmp_path):
    """Open text or bytes as a file."""

    def read(content, name="table.csv", *, known=(), verbatim=(), skip=(), **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return open_table(path, ReadOptions(**options), known=known, verbatim=verbatim, skip=skip)

    return read


@pytest.fixture
def refusal(read):
    """The one-line message with which a file is refused."""

    def refusal(*arguments, **options):
        with pytest.raises(InputError) as caught:
            read(*arguments, **options)
        assert "\n" not in str(caught.value)
        return str(caught.value)

    return refusal
