import pytest

from stockroom import OutOfStock, Warehouse


@pytest.fixture
def w():
    w = Warehouse()
    w.add_product("bolt", reorder_at=30)
    w.receive("bolt", 40)
    return w


def test_order_and_cancel(w):
    w.cancel_order(w.place_order([("bolt", 5)]))
    assert w.orders() == {1: "cancelled"}
    assert w.journal() == [("bolt", 40, "delivery"), ("bolt", -5, "order 1"), ("bolt", 5, "cancel 1")]


def test_refused_order(w):
    with pytest.raises(OutOfStock):
        w.place_order([("bolt", 41)])
    assert (w.level("bolt"), w.orders()) == (40, {})


def test_one_alert_on_the_way_down(w):
    alerts = []
    w.on_low_stock(lambda *alert: alerts.append(alert))
    with w.batch():
        w.place_order([("bolt", 12)])
        w.place_order([("bolt", 1)])
    assert alerts == [("bolt", 28)]


def test_stocktake(w):
    assert w.stocktake({"bolt": 37}) == {"bolt": -3}
    assert w.level("bolt") == 37
