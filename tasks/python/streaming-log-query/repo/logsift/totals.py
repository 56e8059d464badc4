from collections import Counter


def tally(rows, field):
    return dict(Counter(row.get(field) for row in rows))


def summary(rows, field):
    values = [row[field] for row in rows if row.get(field) is not None]
    if not values:
        return {"count": 0, "min": None, "max": None, "mean": None}
    return {
        "count": len(values),
        "min": min(values),
        "max": max(values),
        "mean": sum(values) / len(values),
    }
