import gzip
from pathlib import Path


class FileSource:
    def __init__(self, path):
        self._path = Path(path)
        self.name = self._path.name

    def open(self):
        opener = gzip.open if self._path.suffix == ".gz" else open
        return opener(self._path, "rt", encoding="utf-8")
