from dataclasses import dataclass, field


@dataclass
class Options:
    strip: bool = True
    unknown: str = "ignore"
    optional: tuple = ()
    labels: dict = field(default_factory=dict)


def read_options(cls):
    values = {}
    for base in reversed(cls.__mro__):
        if declared := vars(base).get("Options"):
            values |= {k: v for k, v in vars(declared).items() if not k.startswith("_")}
    return Options(**values)
