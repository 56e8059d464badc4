from functools import partial

from .errors import OutOfStock


class Stock:
    def __init__(self, db, catalog):
        self._db = db
        self._catalog = catalog
        self.listeners = []

    def level(self, sku):
        self._catalog.require(sku)
        return self._db.rows("SELECT level FROM products WHERE sku = ?", sku)[0][0]

    def move(self, sku, change, reason):
        before = self.level(sku)
        after = before + change
        if after < 0:
            raise OutOfStock(f"{sku}: {-change} wanted, {before} left")
        with self._db.transaction():
            self._db.execute("UPDATE products SET level = ? WHERE sku = ?", after, sku)
            self._db.execute(
                "INSERT INTO journal (sku, change, reason) VALUES (?, ?, ?)", sku, change, reason
            )
            if after <= self._catalog.reorder_at(sku) < before:
                for listener in self.listeners:
                    self._db.on_commit(partial(listener, sku, after))

    def journal(self):
        return self._db.rows("SELECT sku, change, reason FROM journal ORDER BY id")
