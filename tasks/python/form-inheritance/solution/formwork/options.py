from dataclasses import dataclass, field


@dataclass
class Options:
    strip: bool = True
    unknown: str = "ignore"
    optional: tuple = ()
    labels: dict = field(default_factory=dict)


def own_options(cls):
    """What this very class sets."""
    declared = vars(cls).get("Options")
    if declared is None:
        return {}
    return {k: v for k, v in vars(declared).items() if not k.startswith("_")}


def read_options(cls):
    values, labels = {}, {}
    for base in reversed(cls.__mro__):
        own = own_options(base)
        values |= own
        labels |= own.get("labels", {})
    return Options(**values | {"labels": labels})
