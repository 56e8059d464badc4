from collections import Counter


def tally(rows, field):
    return dict(Counter(row.get(field) for row in rows))


def summary(rows, field):
    count, total, least, most = 0, 0, None, None
    for row in rows:
        value = row.get(field)
        if value is not None:
            least, most = (min(least, value), max(most, value)) if count else (value, value)
            count += 1
            total += value
    return {"count": count, "min": least, "max": most, "mean": total / count if count else None}
