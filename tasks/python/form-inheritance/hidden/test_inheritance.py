import pytest

from formwork import Form, Integer, Invalid, Text, check, describe

GOOD = {"email": "a@b", "phone": "1"}


def refuse(message, *field):
    @check(*field)
    def method(self, value):
        raise Invalid(message)

    return method


def form(*bases, options=None, **body):
    if options is not None:
        body["Options"] = type("Options", (), options)
    for name, value in body.items():
        if callable(value):
            value.__name__ = name
    return type("Made", bases, body)


def column(form_class, key):
    return [field[key] for field in describe(form_class)]


@pytest.fixture
def Contact():
    class Contact(Form):
        email = Text()
        phone = Text()

        class Options:
            unknown = "reject"
            optional = ("phone",)
            labels = {"email": "E-mail", "phone": "Telephone"}

        @check("email")
        def at_sign(self, value):
            if "@" not in value:
                raise Invalid("no at sign")

        @check("phone")
        def digits(self, value):
            if not str(value).isdigit():
                raise Invalid("digits only")

    return Contact


def test_two_bases_give_their_fields_checks_and_options(Contact):
    Trade = form(Contact, form(Form, town=Text()), vat=Text())
    assert column(Trade, "name") == ["town", "email", "phone", "vat"]
    assert Trade({"email": "a", "vat": "1", "x": "1"}).errors == {
        "town": ["required"],
        "email": ["no at sign"],
        "x": ["unknown field"],
    }


def test_a_redefined_field_keeps_its_place_checks_and_options(Contact):
    Short = form(Contact, extra=Text(default=""), email=Text(max_length=3))
    assert column(Short, "label") == ["E-mail", "Telephone", "Extra"]
    assert Short({"email": "abc"}).errors == {"email": ["no at sign"]}
    assert Short({"email": "a@bc"}).errors == {"email": ["too long"]}


def test_in_a_diamond_the_second_base_can_redefine(Contact):
    right = form(Contact, phone=Integer(), at_sign=refuse("right", "email"), options={"unknown": "ignore"})
    result = form(form(Contact), right)({"email": "a", "phone": "7", "x": "1"})
    assert result.errors == {"email": ["right"]}
    assert result.data["phone"] == 7


def test_in_a_diamond_a_check_runs_once_and_in_order(Contact):
    left = form(Contact, left=refuse("left", "email"))
    right = form(Contact, right=refuse("right", "email"))
    assert form(left, right)({"email": "a"}).errors == {"email": ["no at sign", "right", "left"]}


def test_in_a_diamond_the_second_base_can_remove(Contact):
    assert column(form(form(Contact), form(Contact, phone=None)), "name") == ["email"]


def test_a_plain_mixin(Contact):
    mixin = form(code=Text(), closed=refuse("closed", "email"), options={"strip": False})
    result = form(mixin, Contact)({**GOOD, "code": " x "})
    assert result.errors == {"email": ["closed"]}
    assert result.data["code"] == " x "


def test_a_removed_field_takes_its_checks_and_options_along(Contact):
    Quiet = form(form(Contact, phone=None))
    assert Quiet({"email": "a@b"}).data == {"email": "a@b"}
    assert Quiet(GOOD).errors == {"phone": ["unknown field"]}


def test_naming_a_removed_field_is_an_error(Contact):
    Quiet = form(Contact, phone=None)
    assert column(Quiet, "name") == ["email"]
    with pytest.raises(TypeError):
        form(Contact, phone=None, late=refuse("no", "phone"))
    with pytest.raises(TypeError):
        form(Quiet, options={"labels": {"phone": "Mobile"}})
    Back = form(Quiet, phone=Integer(), options={"labels": {"phone": "Mobile"}})
    assert column(Back, "label") == ["E-mail", "Mobile"]


def test_a_mixins_check_for_a_field_that_never_existed_is_an_error(Contact):
    mixin = form(typo=refuse("no", "emial"))
    with pytest.raises(TypeError):
        form(mixin, Contact)


def test_an_undecorated_override_is_still_the_check(Contact):
    class Staff(Contact):
        def at_sign(self, value):
            super().at_sign(value)
            if not value.endswith("@shop"):
                raise Invalid("staff only")

    assert Staff({"email": "a"}).errors == {"email": ["no at sign"]}
    assert form(Staff)(GOOD).errors == {"email": ["staff only"]}


def test_a_check_can_be_removed_or_pointed_elsewhere(Contact):
    assert form(Contact, at_sign=None)({"email": "a", "phone": "x"}).errors == {"phone": ["digits only"]}
    moved = form(Contact, at_sign=refuse("moved", "phone"))
    assert moved({"email": "a", "phone": "x"}).errors == {"phone": ["moved", "digits only"]}


def test_whole_form_checks_are_inherited_and_replaced(Contact):
    base = form(Contact, first=refuse("one"), second=refuse("two"))
    assert form(base, third=refuse("three"), first=refuse("new"))(GOOD).errors == {"": ["new", "two", "three"]}


def test_options_are_inherited_one_by_one(Contact):
    Strict = form(Contact, options={"optional": (), "labels": {"phone": "Mobile"}})
    assert column(Strict, "label") == ["E-mail", "Mobile"]
    assert Strict({"email": "a@b", "x": "1"}).errors == {"phone": ["required"], "x": ["unknown field"]}


def test_an_option_set_back_to_its_default_wins(Contact):
    assert form(Contact, options={"unknown": "ignore"})({**GOOD, "x": "1"}).data == GOOD


def test_bases_and_siblings_are_left_alone(Contact):
    sibling = form(Contact)
    before = describe(Contact)
    form(Contact, never=refuse("no", "email"), options={"optional": ("email",), "labels": {"email": "Login"}})
    for other in (Contact, sibling, form(Contact)):
        assert describe(other) == before
        assert other(GOOD).errors == {}
        assert other({}).errors == {"email": ["required"]}
