from copy import copy
from dataclasses import dataclass

from .checks import WHOLE_FORM
from .fields import Field
from .options import Options, own_options, read_options


@dataclass
class Layout:
    """All that a form class declares, worked out once."""

    fields: dict
    form_checks: list
    options: Options


def _own_targets(cls):
    marked = {name: getattr(value, "checks_field", None) for name, value in vars(cls).items()}
    return {name: target for name, target in marked.items() if target is not None}


def _mentions(cls):
    options = own_options(cls)
    names = {*_own_targets(cls).values(), *options.get("optional", ()), *options.get("labels", {})}
    return names - {WHOLE_FORM}


def build_layout(cls):
    members, targets, ever_fields, inherited = {}, {}, set(), set()
    for base in reversed(cls.__mro__):
        members.update(vars(base))
        targets.update(_own_targets(base))
        ever_fields.update(name for name, value in vars(base).items() if isinstance(value, Field))
        inherited |= _mentions(base)

    # Each form works on copies, so that the declarations stay as they were written.
    fields = {name: copy(value) for name, value in members.items() if isinstance(value, Field)}
    if unknown := (_mentions(cls) - fields.keys()) | (inherited - ever_fields):
        raise TypeError(f"{cls.__name__} has no field {min(unknown)!r}")

    def checks_of(target):
        return [m for name, m in members.items() if targets.get(name) == target and callable(m)]

    options = read_options(cls)
    for name, field in fields.items():
        field.checks = checks_of(name)
        field.label = options.labels.get(name, field.label)
        if field.required and name in options.optional:
            field.default = None
    return Layout(fields, checks_of(WHOLE_FORM), options)
