from . import steps, totals
from .parse import load


def read(*sources):
    return Query(lambda: load(sources))


class Query:
    """Made by read()."""

    def __init__(self, run):
        self._run = run

    def _then(self, step, *arguments):
        return Query(lambda: step(self._run(), *arguments))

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
        return iter(self._run())

    def rows(self):
        return list(self)

    def first(self):
        return next(iter(self), None)

    def count(self):
        return sum(1 for _ in self)

    def tally(self, field):
        return totals.tally(self, field)

    def summary(self, field):
        return totals.summary(self, field)
