import json


class BadLine(Exception):
    def __init__(self, source, number):
        super().__init__(f"{source}, line {number}: not a JSON object")
        self.source = source
        self.number = number


def parse_line(line, source, number):
    try:
        row = json.loads(line)
    except ValueError:
        row = None
    if not isinstance(row, dict):
        raise BadLine(source.name, number)
    return row


def load(sources):
    rows = []
    for source in sources:
        with source.open() as lines:
            for number, line in enumerate(lines, 1):
                if line.strip():
                    rows.append(parse_line(line, source, number))
    return rows
