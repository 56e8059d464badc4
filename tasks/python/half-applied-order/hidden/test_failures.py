import pytest

from stockroom import OutOfStock, UnknownProduct, Warehouse

REFUSED = [("bolt", 12), ("nut", 500)]


class Abandon(Exception):
    pass


def stocked(path=":memory:"):
    w = Warehouse(str(path))
    for sku in ("bolt", "nut"):
        w.add_product(sku, reorder_at=30)
        w.receive(sku, 40)
    alerts = []
    w.on_low_stock(lambda *alert: alerts.append(alert))
    return w, alerts


def readable(w):
    return {sku: w.level(sku) for sku in w.products()}, w.orders(), w.journal()


@pytest.mark.parametrize(
    "line, error",
    [(("nut", 500), OutOfStock), (("cog", 1), UnknownProduct), (("nut", 0), ValueError)],
    ids=["out-of-stock", "unknown-product", "bad-quantity"],
)
def test_a_refused_order_leaves_no_trace(line, error):
    w, alerts = stocked()
    before = readable(w)
    with pytest.raises(error):
        w.place_order([("bolt", 12), line])
    assert readable(w) == before
    assert w.place_order([("nut", 1)]) == 1
    assert alerts == []


def test_an_abandoned_batch_undoes_every_kind_of_operation():
    w, alerts = stocked()
    number = w.place_order([("nut", 1)])
    before = readable(w)
    with pytest.raises(Abandon), w.batch():
        w.receive("nut", 5)
        w.cancel_order(number)
        w.add_product("cog")
        assert w.stocktake({"nut": 10}) == {"nut": -35}
        w.place_order([("bolt", 12)])
        raise Abandon
    assert readable(w) == before
    w.receive("nut", 1)
    assert alerts == []


def test_a_batch_can_skip_a_refused_order():
    w, alerts = stocked()
    with w.batch():
        assert w.place_order([("nut", 15)]) == 1
        with pytest.raises(OutOfStock):
            w.place_order(REFUSED)
        assert w.level("bolt") == 40
        assert w.place_order([("bolt", 11)]) == 2
        assert alerts == []
    assert alerts == [("nut", 25), ("bolt", 29)]
    assert w.journal()[2:] == [("nut", -15, "order 1"), ("bolt", -11, "order 2")]


def test_a_batch_can_skip_a_refused_stocktake():
    w, alerts = stocked()
    with w.batch():
        w.receive("nut", 2)
        with pytest.raises(UnknownProduct):
            w.stocktake({"bolt": 3, "cog": 1})
        assert w.stocktake({"nut": 41}) == {"nut": -1}
    assert (w.level("bolt"), w.level("nut"), alerts) == (40, 41, [])


def test_an_inner_batch_fails_alone():
    w, alerts = stocked()
    with w.batch():
        w.receive("nut", 2)
        with pytest.raises(Abandon), w.batch():
            w.place_order([("bolt", 12)])
            raise Abandon
    assert (w.level("bolt"), w.level("nut"), w.orders(), alerts) == (40, 42, {}, [])


def test_a_finished_inner_batch_falls_with_the_outer_one():
    w, alerts = stocked()
    before = readable(w)
    with pytest.raises(Abandon), w.batch():
        with w.batch():
            w.place_order([("bolt", 12)])
        raise Abandon
    assert (readable(w), alerts) == (before, [])


def test_an_undone_product_is_unknown_and_can_be_added_afresh():
    w, alerts = stocked()
    with w.batch():
        with pytest.raises(Abandon), w.batch():
            w.add_product("cog", reorder_at=1)
            w.receive("cog", 10)
            raise Abandon
        with pytest.raises(UnknownProduct):
            w.level("cog")
    w.add_product("cog", reorder_at=8)
    w.receive("cog", 10)
    w.place_order([("cog", 3)])
    assert alerts == [("cog", 7)]


def test_other_connections_see_a_batch_only_when_it_ends(tmp_path):
    w, _ = stocked(tmp_path / "stock.db")
    other = Warehouse(str(tmp_path / "stock.db"))
    before = readable(other)
    with w.batch():
        w.place_order([("bolt", 1)])
        w.stocktake({"nut": 35})
        assert readable(other) == before
    assert readable(other)[0] == {"bolt": 39, "nut": 35}


def test_work_after_a_failure_is_saved_before_its_alert(tmp_path):
    w, _ = stocked(tmp_path / "stock.db")
    other = Warehouse(str(tmp_path / "stock.db"))
    seen = []
    w.on_low_stock(lambda sku, left: seen.append((other.level("bolt"), other.level("nut"))))
    with pytest.raises(OutOfStock):
        w.place_order(REFUSED)
    w.place_order([("bolt", 11), ("nut", 1)])
    assert seen == [(29, 39)]


def test_a_listener_may_use_the_warehouse():
    w, alerts = stocked()

    def restock(sku, left):
        with pytest.raises(OutOfStock):
            w.place_order([(sku, 500)])
        w.receive(sku, 100)

    w.on_low_stock(restock)
    w.place_order([("bolt", 12), ("nut", 15)])
    assert alerts == [("bolt", 28), ("nut", 25)]
    assert (w.level("bolt"), w.level("nut")) == (128, 125)
