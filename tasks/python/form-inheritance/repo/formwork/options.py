from dataclasses import dataclass, field


@dataclass
class Options:
    strip: bool = True
    unknown: str = "ignore"
    optional: tuple = ()
    labels: dict = field(default_factory=dict)


def read_options(cls):
    declared = vars(cls).get("Options")
    if declared is None:
        return Options()
    return Options(**{k: v for k, v in vars(declared).items() if not k.startswith("_")})
