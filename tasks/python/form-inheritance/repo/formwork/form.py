from .checks import WHOLE_FORM, messages
from .fields import Invalid
from .layout import build_layout


class Form:
    def __init_subclass__(cls, **kwargs):
        super().__init_subclass__(**kwargs)
        cls._layout = build_layout(cls)

    def __init__(self, sent):
        layout = self._layout
        self.data = {}
        self.errors = {}
        for name, field in layout.fields.items():
            text = sent.get(name, "")
            self._take(name, field, text.strip() if layout.options.strip else text)
        if layout.options.unknown == "reject":
            self.errors.update({key: ["unknown field"] for key in sent if key not in layout.fields})
        if not self.errors and (found := messages(layout.form_checks, self, self.data)):
            self.errors[WHOLE_FORM] = found

    def _take(self, name, field, text):
        if text == "":
            if field.required:
                self.errors[name] = ["required"]
            else:
                self.data[name] = field.default
            return
        try:
            value = field.convert(text)
        except Invalid as problem:
            self.errors[name] = [str(problem)]
            return
        if found := messages(field.checks, self, value):
            self.errors[name] = found
        else:
            self.data[name] = value
