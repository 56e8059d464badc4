SHEET = """
CREATE TEMP TABLE IF NOT EXISTS counted (sku TEXT PRIMARY KEY, level INTEGER NOT NULL)
"""

DIFFERENCES = """
SELECT sku, counted.level - products.level
FROM counted JOIN products USING (sku)
WHERE counted.level != products.level
ORDER BY sku
"""


def apply_counts(db, catalog, stock, counts):
    with db.transaction():
        # Not executescript(), which commits whatever is open.
        db.execute(SHEET)
        db.execute("DELETE FROM counted")
        for sku, level in counts.items():
            catalog.require(sku)
            db.execute("INSERT INTO counted VALUES (?, ?)", sku, level)
        differences = dict(db.rows(DIFFERENCES))
        for sku, change in differences.items():
            stock.move(sku, change, "stocktake")
    return differences
