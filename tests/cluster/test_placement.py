"""Where cameras and teacher work go."""

from driftline.cluster.placement import NodeLoad, choose_tutors, freest_first


def load(node, headroom, cores=2, gpus=0, cameras=1):
    return NodeLoad(node, cores, gpus, headroom, cameras)


def tutors(*loads, present=None):
    return choose_tutors(loads, 0.2, present or {})


def test_room_is_counted_in_cores_and_ties_go_to_the_node_with_fewer_cameras():
    loads = [load("small", 0.7), load("large", 0.3, cores=8), load("idle", 0.7, cameras=0)]
    assert [each.node for each in freest_first(loads)] == ["large", "idle", "small"]


def test_a_node_with_a_core_to_spare_teaches_itself():
    assert tutors(load("a", 0.35), load("b", 0.8, cores=16, cameras=0)) == {}


def test_a_spare_core_takes_one_client_and_that_is_the_fullest():
    assert tutors(load("full", 0.0), load("busy", 0.05), load("idle", 0.8)) == {"full": "idle"}


def test_a_small_gain_keeps_a_tutor_and_does_not_appoint_one():
    loads = load("a", 0.2), load("b", 0.8)
    assert tutors(*loads) == {}
    assert tutors(*loads, present={"a": "b"}) == {"a": "b"}


def test_gpus_share_all_the_clients_and_are_nobodys_client():
    clients = [load(name, 0.7) for name in "abcd"]
    chosen = tutors(
        *clients, load("x", 0.0, gpus=1), load("y", 0.1, gpus=1), load("z", 0.8, cameras=0)
    )
    assert sorted(chosen) == list("abcd")
    assert sorted(chosen.values()) == list("xxyy")


def test_teacher_work_is_never_passed_on_twice():
    chosen = tutors(load("a", -0.5), load("b", 0.05), load("c", 0.8), present={"a": "b"})
    assert chosen == {"a": "b"}
