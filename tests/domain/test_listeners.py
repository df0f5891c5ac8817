from driftline.domain.listeners import Listeners


def test_one_that_stops_and_fails_costs_the_next_no_result(caplog):
    heard = []

    def leaving(frame, result):
        stop()
        raise ValueError(result)

    listeners = Listeners()
    stop = listeners.add(leaving)
    listeners.add(lambda frame, result: heard.append(result))
    for result in ("first", "second"):
        listeners.publish(None, result)
    assert heard == ["first", "second"]
    assert [str(record.exc_info[1]) for record in caplog.records] == ["first"]
