import sqlite3
from contextlib import contextmanager

SCHEMA = """
CREATE TABLE IF NOT EXISTS products (
    sku TEXT PRIMARY KEY, reorder_at INTEGER NOT NULL, level INTEGER NOT NULL DEFAULT 0);
CREATE TABLE IF NOT EXISTS orders (number INTEGER PRIMARY KEY, status TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS order_lines (
    number INTEGER NOT NULL, sku TEXT NOT NULL, quantity INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS journal (
    id INTEGER PRIMARY KEY, sku TEXT NOT NULL, change INTEGER NOT NULL, reason TEXT NOT NULL);
"""


class Database:
    def __init__(self, path):
        self.conn = sqlite3.connect(path)
        self.conn.executescript(SCHEMA)
        self._on_commit = []

    def execute(self, sql, *params):
        return self.conn.execute(sql, params)

    def rows(self, sql, *params):
        return self.execute(sql, *params).fetchall()

    @contextmanager
    def transaction(self):
        with self.conn:
            yield
        while self._on_commit:
            self._on_commit.pop(0)()

    def on_commit(self, callback):
        self._on_commit.append(callback)
