import pytest
from judging import Judge


@pytest.fixture
def judge(tiletest, tmp_path):
    return lambda kernel: Judge(tiletest, tmp_path, kernel)
