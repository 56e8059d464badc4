from . import steps, totals
from .parse import load


def read(*sources):
    return Query(load(sources))


class Query:
    """Made by read()."""

    def __init__(self, rows):
        self._rows = rows

    def _then(self, step, *arguments):
        return Query(step(self._rows, *arguments))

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
        return iter(self._rows)

    def rows(self):
        return list(self._rows)

    def first(self):
        return self._rows[0] if self._rows else None

    def count(self):
        return len(self._rows)

    def tally(self, field):
        return totals.tally(self._rows, field)

    def summary(self, field):
        return totals.summary(self._rows, field)
