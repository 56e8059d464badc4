from .errors import UnknownOrder


def require_positive(quantity):
    if quantity <= 0:
        raise ValueError(f"a quantity must be positive, not {quantity}")


class Orders:
    def __init__(self, db, stock):
        self._db = db
        self._stock = stock

    def place(self, lines):
        with self._db.transaction():
            number = self._db.execute("INSERT INTO orders (status) VALUES ('open')").lastrowid
            for sku, quantity in lines:
                require_positive(quantity)
                self._stock.move(sku, -quantity, f"order {number}")
                self._db.execute("INSERT INTO order_lines VALUES (?, ?, ?)", number, sku, quantity)
        return number

    def cancel(self, number):
        with self._db.transaction():
            changed = self._db.execute(
                "UPDATE orders SET status = 'cancelled' WHERE number = ? AND status = 'open'", number
            )
            if not changed.rowcount:
                raise UnknownOrder(f"no open order {number}")
            lines = self._db.rows("SELECT sku, quantity FROM order_lines WHERE number = ?", number)
            for sku, quantity in lines:
                self._stock.move(sku, quantity, f"cancel {number}")

    def statuses(self):
        return dict(self._db.rows("SELECT number, status FROM orders ORDER BY number"))
