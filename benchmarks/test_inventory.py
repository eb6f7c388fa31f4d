from benchmarks import threads
from benchmarks.inventory import public_names


def test_every_command_and_public_function_has_a_row(ladders):
    assert {ladder.name for ladder in ladders} == set(public_names())


def test_the_thread_benchmark_runs():
    headings, rows = threads.measure(scale=0.001, rounds=1)
    assert {len(row) for row in rows} == {len(headings)}
