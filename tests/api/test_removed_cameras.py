from urllib.parse import quote


def removed(admin, name):
    return [camera for camera in admin.get("/api/removed-cameras").json() if camera["name"] == name]


def test_a_removed_camera_keeps_its_labels_until_it_is_purged(server, admin, add_camera, ask):
    camera = add_camera("a/b %2F é")
    name, sample = camera["name"], f"/api/samples/{ask(camera)}"
    path = f"/api/removed-cameras/{quote(name, safe='')}"
    assert admin.put(f"{sample}/label", json={"label": "truck"}).status_code == 200
    assert (admin.delete(path).status_code, removed(admin, name)) == (409, [])

    assert admin.delete(camera["path"]).status_code == 204
    assert [each["labels"] for each in removed(admin, name)] == [1]
    (label,) = server.store.samples.answered(name)

    assert admin.delete(path).status_code == 204
    assert (removed(admin, name), admin.get(sample).status_code) == ([], 404)
    assert label.question.image_key not in server.store.blobs.list()
    assert admin.delete(path).status_code == 404


def test_one_request_removes_and_purges_a_camera(admin, add_camera, ask):
    camera, other = add_camera(), add_camera()
    own, others = (f"/api/samples/{ask(each)}" for each in (camera, other))

    assert admin.post(f"{camera['path']}/purge").status_code == 204

    statuses = [admin.get(path).status_code for path in (camera["path"], own, others)]
    assert (statuses, removed(admin, camera["name"])) == ([404, 404, 200], [])
    assert admin.post(f"{camera['path']}/purge").status_code == 404
