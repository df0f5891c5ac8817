"""Where cameras and teacher work go."""

from driftline.cluster.placement import Room, choose_tutors, roomiest_first


def room(node, headroom, cores=2, gpus=0, cameras=1):
    return Room(node, cores, gpus, headroom, cameras)


def tutors(*rooms, present=None):
    return choose_tutors(rooms, 0.2, present or {})


def test_room_is_counted_in_cores_and_ties_go_to_the_node_with_fewer_cameras():
    rooms = [room("small", 0.7), room("large", 0.3, cores=8), room("idle", 0.7, cameras=0)]
    assert [each.node for each in roomiest_first(rooms)] == ["large", "idle", "small"]


def test_a_node_with_a_core_to_spare_teaches_itself():
    assert tutors(room("a", 0.35), room("b", 0.8, cores=16, cameras=0)) == {}


def test_a_spare_core_takes_one_guest_and_that_is_the_fullest():
    assert tutors(room("full", 0.0), room("busy", 0.05), room("idle", 0.8)) == {"full": "idle"}


def test_a_small_gain_keeps_a_tutor_and_does_not_appoint_one():
    rooms = room("a", 0.2), room("b", 0.8)
    assert tutors(*rooms) == {}
    assert tutors(*rooms, present={"a": "b"}) == {"a": "b"}


def test_gpus_share_all_the_guests_and_are_nobodys_guest():
    guests = [room(name, 0.7) for name in "abcd"]
    chosen = tutors(
        *guests, room("x", 0.0, gpus=1), room("y", 0.1, gpus=1), room("z", 0.8, cameras=0)
    )
    assert sorted(chosen) == list("abcd")
    assert sorted(chosen.values()) == list("xxyy")


def test_teacher_work_is_never_passed_on_twice():
    chosen = tutors(room("a", -0.5), room("b", 0.05), room("c", 0.8), present={"a": "b"})
    assert chosen == {"a": "b"}
