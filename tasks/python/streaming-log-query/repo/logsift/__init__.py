from .parse import BadLine
from .query import Query, read
from .sources import FileSource

__all__ = ["BadLine", "FileSource", "Query", "read"]
