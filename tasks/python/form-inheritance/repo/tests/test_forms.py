import pytest

from formwork import Choice, Form, Integer, Invalid, Text, check, describe


class Booking(Form):
    email = Text()
    seats = Integer(default=1)
    meal = Choice("fish", "greens")

    class Options:
        unknown = "reject"
        optional = ("meal",)
        labels = {"email": "E-mail"}

    @check("email")
    def has_at_sign(self, value):
        if "@" not in value:
            raise Invalid("not an address")

    @check()
    def groups_choose_a_meal(self, data):
        if data["seats"] > 4 and not data["meal"]:
            raise Invalid("choose a meal")


def test_data():
    assert Booking({"email": " a@b "}).data == {"email": "a@b", "seats": 1, "meal": None}


def test_errors():
    errors = Booking({"email": "a", "seats": "x", "pet": "cat"}).errors
    assert errors == {"email": ["not an address"], "seats": ["not a whole number"], "pet": ["unknown field"]}
    assert Booking({"email": "a@b", "seats": "5"}).errors == {"": ["choose a meal"]}


def test_describe():
    assert [(f["label"], f["required"]) for f in describe(Booking)] == [("E-mail", True), ("Seats", False), ("Meal", False)]


def test_a_misspelt_name():
    with pytest.raises(TypeError):

        class Broken(Form):
            class Options:
                optional = ("nothing",)
