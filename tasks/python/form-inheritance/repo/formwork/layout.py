from dataclasses import dataclass

from .checks import WHOLE_FORM
from .fields import Field
from .options import Options, read_options


@dataclass
class Layout:
    """All that a form class declares, worked out once."""

    fields: dict
    form_checks: list
    options: Options


def build_layout(cls):
    fields = {name: value for name, value in vars(cls).items() if isinstance(value, Field)}
    options = read_options(cls)
    form_checks = []

    def field(name):
        if name not in fields:
            raise TypeError(f"{cls.__name__} has no field {name!r}")
        return fields[name]

    for value in vars(cls).values():
        target = getattr(value, "checks_field", None)
        if target == WHOLE_FORM:
            form_checks.append(value)
        elif target is not None:
            field(target).checks.append(value)
    for name in options.optional:
        if field(name).required:
            field(name).default = None
    for name, label in options.labels.items():
        field(name).label = label
    return Layout(fields, form_checks, options)
