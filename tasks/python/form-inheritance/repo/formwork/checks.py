from .fields import Invalid

WHOLE_FORM = ""


def check(field=WHOLE_FORM):
    def mark(method):
        method.checks_field = field
        return method

    return mark


def messages(checks, form, value):
    found = []
    for method in checks:
        try:
            method(form, value)
        except Invalid as problem:
            found.append(str(problem))
    return found
