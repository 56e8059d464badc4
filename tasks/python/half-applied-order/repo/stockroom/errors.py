class StockroomError(Exception):
    """The warehouse refused an operation."""


class UnknownProduct(StockroomError):
    pass


class UnknownOrder(StockroomError):
    pass


class OutOfStock(StockroomError):
    pass
