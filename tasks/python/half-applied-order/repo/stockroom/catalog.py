from .errors import StockroomError, UnknownProduct


class Catalog:
    """Products are never edited or deleted, so what has been looked up is kept."""

    def __init__(self, db):
        self._db = db
        self._reorder_at = {}

    def add(self, sku, reorder_at):
        if self.has(sku):
            raise StockroomError(f"{sku} exists already")
        with self._db.transaction():
            self._db.execute("INSERT INTO products (sku, reorder_at) VALUES (?, ?)", sku, reorder_at)

    def has(self, sku):
        if sku not in self._reorder_at:
            self._reorder_at.update(
                self._db.rows("SELECT sku, reorder_at FROM products WHERE sku = ?", sku)
            )
        return sku in self._reorder_at

    def require(self, sku):
        if not self.has(sku):
            raise UnknownProduct(sku)

    def reorder_at(self, sku):
        self.require(sku)
        return self._reorder_at[sku]

    def skus(self):
        return [sku for (sku,) in self._db.rows("SELECT sku FROM products ORDER BY sku")]
