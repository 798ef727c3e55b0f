import pytest

import bench
from bench.runs import plugins


@pytest.mark.parametrize("task", plugins.registry(bench.Task).classes)
def test_a_sample_is_read_with_no_warning(task, capsys):
    bench.write_sample(task, "data")
    assert bench.load_corpus(task, data="data").sample
    assert not capsys.readouterr().err
