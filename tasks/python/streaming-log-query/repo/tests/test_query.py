import pytest

from logsift import BadLine, FileSource, read

LOG = """\
{"path": "/a", "status": 200, "ms": 10}
{"path": "/a", "status": 500, "ms": 30}

{"path": "/b", "status": 502, "ms": 20}
"""


@pytest.fixture
def log(tmp_path):
    (tmp_path / "log").write_text(LOG)
    return read(FileSource(tmp_path / "log"))


def test_slowest_error(log):
    slowest = log.where(status=[500, 502]).sort("ms", descending=True).limit(1)
    assert slowest.select("path", "ms").rows() == [{"path": "/a", "ms": 30}]


def test_totals(log):
    assert log.tally("path") == {"/a": 2, "/b": 1}
    assert log.summary("ms") == {"count": 3, "min": 10, "max": 30, "mean": 20}
    assert log.distinct("path").count() == 2


def test_runs(log):
    assert [(run["value"], len(run["rows"])) for run in log.runs("path")] == [("/a", 2), ("/b", 1)]


def test_bad_line(tmp_path):
    (tmp_path / "log").write_text(LOG + "oops\n")
    with pytest.raises(BadLine, match="line 5"):
        read(FileSource(tmp_path / "log")).rows()
