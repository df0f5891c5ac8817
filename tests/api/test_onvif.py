from urllib.parse import quote

from tests.support.logins import PASSWORD, USER
from tests.support.onvif_camera import OnvifCamera
from tests.support.onvif_replies import Profile
from tests.support.rtsp import free_port

LOGIN = {"username": USER, "password": PASSWORD}


def test_an_added_camera_is_marked_and_lends_its_login_only_to_its_own_host(admin, add_camera):
    rtsp = f"rtsp://127.0.0.1:{free_port()}"
    secret_path = f"/main?password={quote(PASSWORD, safe='')}"
    profiles = [Profile("main", rtsp + secret_path, (1920, 1080)), Profile("sub", f"{rtsp}/sub")]
    add_camera("Porch", source=f"{rtsp}/sub", **LOGIN)

    def ask(camera, **body):
        return admin.post("/api/onvif/streams", json={"address": camera.address, **body}).json()

    with OnvifCamera(profiles, "Porch") as own, OnvifCamera(profiles, at=("127.0.0.2", 0)) as other:
        [channel] = ask(own, **LOGIN)["channels"]
        assert (channel["name"], channel["added"]) == ("Porch (2)", ["Porch"])
        assert channel["clip_source"] == rtsp + secret_path

        lent = ask(own, replacing="Porch")
        assert lent["channels"][0]["clip_source"] == f"{rtsp}/main?password=***"
        assert secret_path not in str(lent)
        assert "asks for a login" in ask(other, replacing="Porch")["error"]
    assert not any(b"UsernameToken" in request for request, _ in other.exchanges)
