from functools import partial

import pytest

from invasion_core.runtime.threads import ordered_chain, thread_map


@pytest.mark.parametrize("budget", [1, 3, 1000])
def test_items_come_in_order_and_within_the_budget(budget):
    made = []

    def stream(index):
        for item in range(index % 7):
            made.append(item)
            yield index, item

    seen = []
    for item in ordered_chain([partial(stream, index) for index in range(40)], 4, lambda _: 1, budget):
        seen.append(item)
        assert len(made) - len(seen) <= budget + 5
    assert seen == [(index, item) for index in range(40) for item in range(index % 7)]


def test_an_error_arrives_in_its_place_and_stops_endless_streams():
    def failing():
        yield "last"
        raise KeyError

    chain = ordered_chain([failing, lambda: iter(int, 1)], 2, lambda _: 1, 10)
    assert next(chain) == "last"
    with pytest.raises(KeyError):
        next(chain)


@pytest.mark.parametrize("threads", [1, 3])
def test_a_map_reports_each_item(threads):
    told = []
    assert thread_map(abs, range(-4, 0), threads, lambda *counts: told.append(counts)) == [4, 3, 2, 1]
    assert told == [(1, 4), (2, 4), (3, 4), (4, 4)]
