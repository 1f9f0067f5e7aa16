import tracemalloc

import numpy as np
import pytest

import zhuyi
from zhuyi.models import tensors
from zhuyi.models.tensors import Rows, TensorFile, write_tensors

MATRIX = np.arange(20_000 * 64, dtype=np.float32).reshape(-1, 64)


@pytest.fixture
def path(tmp_path):
    write_tensors(tmp_path / "weights", {"matrix": MATRIX})
    return tmp_path / "weights"


def test_rows_of_a_large_matrix_are_read_without_the_rest(path, monkeypatch):
    monkeypatch.setattr(tensors, "_CHUNK_BYTES", 2**16)
    tracemalloc.start()
    matrix = Rows(TensorFile(path), "matrix")
    middle, end = matrix[100:110], matrix[19_998:30_000]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < MATRIX.nbytes / 10
    np.testing.assert_equal([middle, end], [MATRIX[100:110], MATRIX[19_998:]])
    np.testing.assert_equal(np.asarray(matrix), MATRIX)


def test_damage_outside_the_rows_that_are_read_is_found(path):
    path.write_bytes(path.read_bytes()[:-4] + bytes(4))
    with pytest.raises(zhuyi.UserError, match="fails its checksum"):
        TensorFile(path).read("matrix", slice(0, 1))


def test_a_large_files_digest_is_remembered_until_it_changes(path, monkeypatch):
    monkeypatch.setattr(tensors, "_SLOW_TO_HASH_BYTES", 0)
    first = TensorFile(path).digest()
    with monkeypatch.context() as patch:
        patch.setattr(tensors, "file_digest", pytest.fail)
        assert TensorFile(path).digest() == first
    write_tensors(path, {"matrix": MATRIX + 1})
    assert TensorFile(path).digest() not in (first, None)
