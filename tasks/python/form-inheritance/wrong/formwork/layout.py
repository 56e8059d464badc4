from copy import deepcopy
from dataclasses import dataclass

from .checks import WHOLE_FORM
from .fields import MISSING, Field
from .options import Options, read_options


@dataclass
class Layout:
    """All that a form class declares, worked out once."""

    fields: dict
    form_checks: list
    options: Options


def build_layout(cls):
    fields, form_checks = {}, []
    for base in reversed(cls.__bases__):
        if hasattr(base, "_layout"):
            for name, inherited in base._layout.fields.items():
                fields[name] = deepcopy(inherited, {id(MISSING): MISSING})
            form_checks += base._layout.form_checks
    for name, value in vars(cls).items():
        if isinstance(value, Field):
            value.checks = fields[name].checks if name in fields else []
            fields[name] = value
        elif value is None:
            fields.pop(name, None)
    options = read_options(cls)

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
        if name not in vars(cls) or vars(cls)[name] is not None:
            if not field(name).required:
                continue
            field(name).default = None
    for name, label in options.labels.items():
        if name in fields:
            fields[name].label = label
    return Layout(fields, form_checks, options)
