"""Each step checks and copies its arguments at once, and returns a function from rows to rows."""

from itertools import groupby, islice


def _require_functions(functions):
    for function in functions:
        if not callable(function):
            raise TypeError(f"{function!r} is not a function")


def _require_fields(fields):
    if not fields:
        raise ValueError("name at least one field")
    for field in fields:
        if not isinstance(field, str):
            raise TypeError(f"{field!r} is not a field name")


def where(tests, fields):
    _require_functions(tests)
    allowed = {
        field: list(wanted) if isinstance(wanted, (list, tuple, set)) else [wanted]
        for field, wanted in fields.items()
    }

    def passes(row):
        matches = all(row.get(field) in values for field, values in allowed.items())
        return matches and all(test(row) for test in tests)

    return lambda rows: (row for row in rows if passes(row))


def derive(functions):
    _require_functions(functions.values())

    def run(rows):
        for row in rows:
            for field, function in functions.items():
                row = {**row, field: function(row)}
            yield row

    return run


def lookup(field, table, into):
    _require_fields([field, into])
    table = dict(table)
    return lambda rows: ({**row, into: table.get(row.get(field))} for row in rows)


def select(fields):
    _require_fields(fields)
    return lambda rows: ({field: row.get(field) for field in fields} for row in rows)


def distinct(fields):
    _require_fields(fields)

    def run(rows):
        seen = set()
        for row in rows:
            key = tuple(row.get(field) for field in fields)
            if key not in seen:
                seen.add(key)
                yield row

    return run


def sort(field, descending):
    _require_fields([field])

    def run(rows):
        present, absent = [], []
        for row in rows:
            (absent if row.get(field) is None else present).append(row)
        yield from sorted(present, key=lambda row: row[field], reverse=descending)
        yield from absent

    return run


def runs(field):
    _require_fields([field])
    return lambda rows: (
        {"value": value, "rows": list(run)} for value, run in groupby(rows, lambda row: row.get(field))
    )


def limit(n):
    if not isinstance(n, int):
        raise TypeError(f"{n!r} is not a whole number")
    if n < 0:
        raise ValueError("a limit cannot be negative")
    return lambda rows: islice(rows, n)
