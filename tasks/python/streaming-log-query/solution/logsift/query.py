from contextlib import closing, contextmanager

from . import steps, totals
from .parse import load


def read(*sources):
    return Query(sources)


class Query:
    """Made by read()."""

    def __init__(self, sources, stages=()):
        self._sources = sources
        self._stages = stages

    @contextmanager
    def _run(self):
        with closing(load(self._sources)) as rows:
            for stage in self._stages:
                rows = stage(rows)
            yield rows

    def _then(self, step, *arguments):
        return Query(self._sources, (*self._stages, step(*arguments)))

    def where(self, *tests, **fields):
        return self._then(steps.where, tests, fields)

    def derive(self, **functions):
        return self._then(steps.derive, functions)

    def lookup(self, field, table, into):
        return self._then(steps.lookup, field, table, into)

    def select(self, *fields):
        return self._then(steps.select, fields)

    def distinct(self, *fields):
        return self._then(steps.distinct, fields)

    def sort(self, field, descending=False):
        return self._then(steps.sort, field, descending)

    def runs(self, field):
        return self._then(steps.runs, field)

    def limit(self, n):
        return self._then(steps.limit, n)

    def __iter__(self):
        with self._run() as rows:
            yield from rows

    def rows(self):
        with self._run() as rows:
            return list(rows)

    def first(self):
        with self._run() as rows:
            return next(rows, None)

    def count(self):
        with self._run() as rows:
            return sum(1 for _ in rows)

    def tally(self, field):
        with self._run() as rows:
            return totals.tally(rows, field)

    def summary(self, field):
        with self._run() as rows:
            return totals.summary(rows, field)
