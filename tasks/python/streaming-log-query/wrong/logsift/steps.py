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


def where(rows, tests, fields):
    _require_functions(tests)
    for field, wanted in fields.items():
        allowed = wanted if isinstance(wanted, (list, tuple, set)) else [wanted]
        rows = (row for row in rows if row.get(field) in allowed)
    for test in tests:
        rows = (row for row in rows if test(row))
    return rows


def derive(rows, functions):
    _require_functions(functions.values())
    for field, function in functions.items():
        rows = ({**row, field: function(row)} for row in rows)
    return rows


def lookup(rows, field, table, into):
    _require_fields([field, into])
    return ({**row, into: table.get(row.get(field))} for row in rows)


def select(rows, fields):
    _require_fields(fields)
    return ({field: row.get(field) for field in fields} for row in rows)


def distinct(rows, fields):
    _require_fields(fields)
    seen = set()
    for row in rows:
        key = tuple(row.get(field) for field in fields)
        if key not in seen:
            seen.add(key)
            yield row


def sort(rows, field, descending):
    _require_fields([field])
    rows = list(rows)
    present = [row for row in rows if row.get(field) is not None]
    absent = [row for row in rows if row.get(field) is None]
    return sorted(present, key=lambda row: row[field], reverse=descending) + absent


def runs(rows, field):
    _require_fields([field])
    groups = groupby(rows, lambda row: row.get(field))
    return ({"value": value, "rows": list(run)} for value, run in groups)


def limit(rows, n):
    if not isinstance(n, int):
        raise TypeError(f"{n!r} is not a whole number")
    if n < 0:
        raise ValueError("a limit cannot be negative")
    return islice(rows, n)
