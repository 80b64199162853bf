import pytest

from tests.events.fcs_writing import encode_fcs


@pytest.fixture
def write_fcs(tmp_path):
    def write_file(*arguments, **keywords):
        (path := tmp_path / "tube.fcs").write_bytes(encode_fcs(*arguments, **keywords))
        return path

    return write_file
