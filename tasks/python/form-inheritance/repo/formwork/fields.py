MISSING = object()


class Invalid(Exception):
    """Raised with the message to show beside a field."""


class Field:
    kind = None

    def __init__(self, default=MISSING):
        self.default = default
        self.checks = []

    def __set_name__(self, owner, name):
        self.name = name
        self.label = name.replace("_", " ").capitalize()

    @property
    def required(self):
        return self.default is MISSING

    def convert(self, text):
        return text

    def details(self):
        return {}


class Text(Field):
    kind = "text"

    def __init__(self, max_length=200, **rest):
        super().__init__(**rest)
        self.max_length = max_length

    def convert(self, text):
        if len(text) > self.max_length:
            raise Invalid("too long")
        return text

    def details(self):
        return {"max_length": self.max_length}


class Integer(Field):
    kind = "integer"

    def convert(self, text):
        try:
            return int(text)
        except ValueError:
            raise Invalid("not a whole number") from None


class Choice(Field):
    kind = "choice"

    def __init__(self, *choices, **rest):
        super().__init__(**rest)
        self.choices = choices

    def convert(self, text):
        if text not in self.choices:
            raise Invalid("not one of the choices")
        return text

    def details(self):
        return {"choices": list(self.choices)}
