from driftline.benchmarks.event_queries import bench_events
from driftline.benchmarks.identities import crossings, idf1


def walk(identity_at):
    """Ten frames, from x = 0 to x = 90."""
    return {n: [(identity_at(n), (10 * n - 5, 0, 10 * n + 5, 30))] for n in range(10)}


def test_idf1_credits_only_the_longest_part_of_a_broken_track():
    truth = walk(lambda _: 1)
    assert idf1(truth, walk(lambda _: 7)) == 1
    assert idf1(truth, walk(lambda n: n < 3)) == 0.7
    assert idf1(truth, {n: [] for n in range(10)}) == 0


def test_a_crossing_needs_one_identity_on_both_sides():
    assert crossings(walk(lambda _: 1), 45) == {"right": 1}
    assert crossings(walk(lambda n: n < 5), 45) == {}


def test_every_query_is_timed_on_both_stores():
    figures = bench_events(1000, busier=False, database_urls=())
    assert len(figures["queries"]) == 9
    assert all(row["tenth_ms"] > 0 < row["all_ms"] for row in figures["queries"])
