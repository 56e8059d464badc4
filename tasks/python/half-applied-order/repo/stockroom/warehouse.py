from .catalog import Catalog
from .db import Database
from .orders import Orders, require_positive
from .stock import Stock
from .stocktake import apply_counts


class Warehouse:
    def __init__(self, path=":memory:"):
        self._db = Database(path)
        self._catalog = Catalog(self._db)
        self._stock = Stock(self._db, self._catalog)
        self._orders = Orders(self._db, self._stock)

    def batch(self):
        return self._db.transaction()

    def on_low_stock(self, listener):
        self._stock.listeners.append(listener)

    def add_product(self, sku, reorder_at=0):
        self._catalog.add(sku, reorder_at)

    def receive(self, sku, quantity):
        require_positive(quantity)
        self._stock.move(sku, quantity, "delivery")

    def place_order(self, lines):
        return self._orders.place(lines)

    def cancel_order(self, number):
        self._orders.cancel(number)

    def stocktake(self, counts):
        return apply_counts(self._db, self._catalog, self._stock, counts)

    def products(self):
        return self._catalog.skus()

    def level(self, sku):
        return self._stock.level(sku)

    def orders(self):
        return self._orders.statuses()

    def journal(self):
        return self._stock.journal()

    def close(self):
        self._db.conn.close()
