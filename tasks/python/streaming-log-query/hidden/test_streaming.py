import json
import weakref
from contextlib import contextmanager

import pytest

from logsift import BadLine, read

ROWS = [
    {"path": "/a", "status": 200, "ms": 10},
    {"path": "/a", "status": 500, "ms": 30},
    {"path": "/b", "status": 500},
    {"path": "/b", "status": 200, "ms": 30},
    {"path": "/a", "status": 502, "ms": 50},
]


class Source:
    def __init__(self, rows=ROWS, name="log"):
        self.name = name
        self.lines = [json.dumps(row) + "\n" for row in rows]
        self.opened = self.closed = self.served = 0

    def _serve(self):
        for line in self.lines:
            self.served += 1
            yield line

    @contextmanager
    def open(self):
        self.opened += 1
        try:
            yield self._serve()
        finally:
            self.closed += 1


def test_building_reads_nothing():
    source = Source()
    query = read(source).where(status=500).derive(n=len).lookup("path", {}, "team")
    query.distinct("path").sort("ms").select("path").runs("path").limit(1)
    assert source.opened == 0


def test_each_run_reads_afresh():
    source = Source()
    query = read(source).distinct("path").limit(3).select("path")
    assert query.count() == query.count() == 2
    source.lines.append('{"path": "/c"}\n')
    assert query.rows() == [{"path": "/a"}, {"path": "/b"}, {"path": "/c"}]


def test_two_loops_at_once():
    query = read(Source()).distinct("path").limit(2)
    assert [a["path"] + b["path"] for a in query for b in query] == ["/a/a", "/a/b", "/b/a", "/b/b"]


def test_first_stops_at_its_line_and_closes():
    source, later = Source(), Source()
    query = read(source, later).where(status=500).lookup("path", {}, "team").distinct("path")
    assert query.select("ms").first() == {"ms": 30}
    assert (source.served, source.closed, later.opened) == (2, 1, 0)


@pytest.mark.parametrize("n", [0, 2, 5])
def test_limit_reads_no_line_too_many(n):
    source, later = Source(), Source()
    assert [row for row in read(source, later).limit(n)] == ROWS[:n]
    assert (source.served, later.opened) == (n, 0)
    assert source.opened == source.closed


def test_runs_reads_only_to_the_end_of_the_run():
    source = Source()
    assert read(source).runs("path").first() == {"value": "/a", "rows": ROWS[:2]}
    assert source.served == 3


@pytest.mark.parametrize("result", ["count", "tally", "summary", "distinct"])
def test_rows_are_not_kept(result):
    class Payload:
        pass

    alive, most = weakref.WeakSet(), []

    def attach(row):
        payload = Payload()
        alive.add(payload)
        most.append(len(alive))
        return payload

    query = read(Source([{"n": n} for n in range(200)])).derive(payload=attach).where(bool)
    {
        "count": query.count,
        "tally": lambda: query.tally("n"),
        "summary": lambda: query.summary("n"),
        "distinct": lambda: query.distinct("n").count(),
    }[result]()
    assert max(most) < 20


def test_where_applies_every_condition():
    log = read(Source())
    assert log.where(path="/a", status=500).rows() == [ROWS[1]]
    assert log.where(lambda row: "ms" in row, lambda row: row["ms"] > 30).rows() == [ROWS[4]]


def test_derive_applies_every_function_in_order():
    query = read(Source()).derive(a=lambda row: row["status"] + 1, b=lambda row: row["a"] * 2)
    assert query.select("a", "b").first() == {"a": 201, "b": 402}


def test_sort_keeps_rows_that_lack_the_field():
    assert read(Source()).sort("ms", descending=True).rows() == [ROWS[n] for n in (4, 1, 3, 0, 2)]


def test_arguments_are_taken_as_they_were():
    statuses, teams = [502], {"/a": "edge"}
    query = read(Source()).where(status=statuses).lookup("path", teams, "team")
    statuses.append(200)
    teams["/a"] = "core"
    assert query.tally("team") == {"edge": 1}


def test_bad_arguments_fail_at_the_call():
    log = read(Source())
    for error, call in [
        (TypeError, lambda: log.where("status")),
        (TypeError, lambda: log.derive(a=1)),
        (TypeError, lambda: log.lookup("path", {}, 1)),
        (ValueError, log.select),
        (ValueError, log.distinct),
        (TypeError, lambda: log.sort(1)),
        (TypeError, lambda: log.runs(1)),
        (ValueError, lambda: log.limit(-1)),
        (TypeError, lambda: log.limit(None)),
    ]:
        with pytest.raises(error):
            call()


@pytest.mark.parametrize("result", ["rows", "count", "first"])
def test_the_source_is_closed_when_a_function_raises(result):
    source = Source()
    with pytest.raises(KeyError) as caught:
        getattr(read(source).distinct("status").where(lambda row: row["nothing"]), result)()
    # The traceback is still held here, as it is in a caller's `except` block.
    assert caught.value.args == ("nothing",)
    assert source.opened == source.closed == 1


def test_the_source_is_closed_when_a_total_raises():
    source = Source([{"tags": ["a"]}, {"tags": ["b"]}])
    with pytest.raises(TypeError) as caught:
        read(source).tally("tags")
    assert caught.value and source.opened == source.closed == 1


def test_a_functions_stop_iteration_does_not_pass_for_the_end_of_the_log():
    def timing(row):
        return next(value for key, value in row.items() if key == "ms")

    with pytest.raises((StopIteration, RuntimeError)):
        read(Source()).where(timing).rows()
    with pytest.raises((StopIteration, RuntimeError)):
        read(Source()).derive(timing=timing).count()


def test_bad_lines_are_numbered_within_their_source():
    second = Source(name="second")
    second.lines[1:] = ["\n", "[]\n"]
    query = read(Source(), second)
    with pytest.raises(BadLine) as caught:
        query.count()
    assert (caught.value.source, caught.value.number, second.closed) == ("second", 3, 1)
