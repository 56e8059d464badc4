from .errors import OutOfStock, StockroomError, UnknownOrder, UnknownProduct
from .warehouse import Warehouse

__all__ = ["OutOfStock", "StockroomError", "UnknownOrder", "UnknownProduct", "Warehouse"]
