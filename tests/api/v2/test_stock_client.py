"""Every route, through `tritonclient` over HTTP and over gRPC."""

import gc
import json
import queue
import shutil
import weakref

import numpy as np
import pytest
import tritonclient.grpc
from tritonclient.utils import InferenceServerException

from tests.support.model_repository import CONV, LOOKUP, add_model, onnx_runtime_says
from tests.support.waiting import LIMIT_S, eventually


def config_of(client, name):
    config = client.get_model_config(name)
    return config.get("config", config)


def every_type():
    arrays = {"in_bool": np.array([[True, False]]), "in_string": np.array([["né", ""]], object)}
    for name in (f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)):
        arrays[f"in_{name}"] = np.array([[np.iinfo(name).min, np.iinfo(name).max]], name)
    for name, dtype in (("float16", np.float16), ("float", np.float32), ("double", np.float64)):
        arrays[f"in_{name}"] = np.array([[0.1, -3e4]], dtype)
    return arrays


def assert_echoed(result, arrays):
    for name, array in arrays.items():
        got = result.as_numpy(name.replace("in_", "out_"))
        if array.dtype == object:
            got = np.array([[v if isinstance(v, str) else v.decode() for v in got[0]]], object)
        np.testing.assert_array_equal(got, array, strict=True)


def test_health_needs_no_token_and_all_else_does(connect, protocol, pixels):
    for stranger in (connect(protocol, None), connect(protocol, "a-wrong-token")):
        assert stranger.is_server_live()
        assert stranger.is_server_ready()
        for call in (
            stranger.get_server_metadata,
            stranger.get_model_repository_index,
            stranger.unregister_system_shared_memory,
            lambda who=stranger: who.get_model_config("conv"),
            lambda who=stranger: who.unload_model("conv"),
            lambda who=stranger: who.ask("conv", {"pixels": pixels}),
        ):
            with pytest.raises(InferenceServerException, match=r"(401|UNAUTHENTICATED).*Bearer"):
                call()


def test_a_viewer_may_look_but_not_infer_or_unload(connect, protocol, web, pixels):
    made = web.post("/api/tokens", json={"name": protocol, "role": "viewer"})
    viewer = connect(protocol, made.json()["token"])
    assert viewer.states()["conv"]["state"] == "READY"
    for call in (
        lambda: viewer.ask("conv", {"pixels": pixels}),
        lambda: viewer.unload_model("conv"),
    ):
        with pytest.raises(InferenceServerException, match=r"403|PERMISSION_DENIED"):
            call()


# Before any camera here has loaded its own ResNet.
def test_the_bundled_resnet_loads_when_it_is_first_used(triton, connect):
    assert connect("http").states()["resnet18"]["state"] == "READY"
    assert not any("resnet18" in name for name in triton.engine.dispatcher.models)
    metadata = connect("http").get_model_metadata("resnet18")
    assert metadata["inputs"] == [{"name": "input", "datatype": "FP32", "shape": [-1, 3, 224, 224]}]
    result = connect("grpc").ask("resnet18", {"input": np.zeros((8, 3, 224, 224), np.float32)})
    assert result.as_numpy("logits").shape == (8, 1000)


@pytest.fixture
def caller(connect, protocol, web):
    made = web.post("/api/tokens", json={"name": "caller", "role": "inference"})
    yield connect(protocol, made.json()["token"])
    web.delete("/api/tokens/caller")


def test_a_token_for_inference_calls_models_but_manages_nothing(caller, client, pixels):
    assert caller.get_server_metadata()["name"] == "driftline"
    assert caller.is_model_ready("conv")
    assert caller.get_model_metadata("conv") == client.get_model_metadata("conv")
    assert caller.get_model_config("conv") == client.get_model_config("conv")
    assert caller.get_inference_statistics("conv")["model_stats"]
    own, admins = (who.ask("conv", {"pixels": pixels}) for who in (caller, client))
    np.testing.assert_array_equal(own.as_numpy("scores"), admins.as_numpy("scores"))
    shared = caller.api.InferRequestedOutput("scores")
    shared.set_shared_memory("another client's", 32)
    for call in (
        lambda: caller.load_model("conv"),
        lambda: caller.unload_model("conv"),
        lambda: caller.register_system_shared_memory("mine", "/mine", 32),
        lambda: caller.ask("conv", {"pixels": pixels}, outputs=[shared]),
        caller.unregister_system_shared_memory,
        caller.get_system_shared_memory_status,
    ):
        with pytest.raises(InferenceServerException, match=r"403|PERMISSION_DENIED"):
            call()


def test_a_token_for_inference_learns_nothing_of_cameras(caller, client, web, stated_admission):
    camera = {"name": "bays", "source": "browser", "pipeline": "parking", "slo_ms": 20_000}
    assert web.post("/api/cameras", json=camera).status_code == 201
    try:
        eventually(lambda: client.is_model_ready("camera.bays"))
        for who, is_listed in ((client, True), (caller, False)):
            assert ("camera.bays" in who.states()) == is_listed
            assert ("camera.bays" in str(who.get_inference_statistics())) == is_listed
        image = {"image": np.array([b"any"], object)}
        for model in ("camera.bays", "camera.none"):
            for call in (
                caller.get_model_metadata,
                caller.get_model_config,
                caller.get_inference_statistics,
                lambda model: caller.ask(model, image),
            ):
                with pytest.raises(InferenceServerException, match=r"(403|_DENIED).*camera's own"):
                    call(model)
    finally:
        web.delete("/api/cameras/bays")


def test_metadata_and_config_describe_a_model(client):
    assert "system_shared_memory" in client.get_server_metadata()["extensions"]
    metadata = client.get_model_metadata("conv")
    assert (metadata["versions"], metadata["platform"]) == (["1", "3"], "onnxruntime_onnx")
    assert [int(length) for length in metadata["inputs"][0]["shape"]] == [-1, 3, -1, -1]
    assert [each["name"] for each in metadata["outputs"]] == ["maps", "scores"]
    config = config_of(client, "conv")
    assert (config["max_batch_size"], config["input"][0]["format"]) == (8, "FORMAT_NCHW")
    assert config_of(client, "three")["instance_group"][0]["count"] == 3
    assert config_of(client, "fours")["dynamic_batching"]["preferred_batch_size"] == [4]
    assert config_of(client, "fast")["backend"] == "openvino"
    assert config_of(client, "echo")["max_batch_size"] == 4
    assert client.is_model_ready("conv", "1")
    for absent in (("conv", "2"), ("nothing", ""), ("damaged", "")):
        assert not client.is_model_ready(*absent)


def test_outputs_are_those_of_onnx_runtime(client, pixels):
    expected = onnx_runtime_says(CONV, pixels=pixels)
    result = client.ask("conv", {"pixels": pixels}, request_id="first")
    accelerated = client.ask("fast", {"pixels": pixels})
    for name, array in expected.items():
        np.testing.assert_array_equal(result.as_numpy(name), array, strict=True)
        np.testing.assert_allclose(accelerated.as_numpy(name), array, atol=1e-5)
    reply = result.get_response() if client.is_http else result.get_response(as_json=True)
    assert (reply["id"], reply["model_version"]) == ("first", "3")


def test_every_datatype_goes_there_and_back(client):
    assert_echoed(client.ask("echo", every_type()), every_type())


def test_json_tensors_go_there_and_back(connect):
    client, arrays = connect("http"), every_type()
    names = [name.replace("in_", "out_") for name in arrays]
    outputs = [client.api.InferRequestedOutput(name, binary_data=False) for name in names]
    result = client.infer("echo", client.inputs(arrays, binary_data=False), outputs=outputs)
    assert all("data" in each for each in result.get_response()["outputs"])
    assert_echoed(result, arrays)


def test_a_long_nested_json_tensor_is_read_in_slices(web):
    pixels = np.random.default_rng(0).normal(size=(2, 3, 40, 40)).astype(np.float32)
    given = {"data": pixels.tolist(), "name": "pixels", "datatype": "FP32", "shape": pixels.shape}
    reply = web.post("/v2/models/conv/infer", content=json.dumps({"inputs": [given]}, indent=1))
    maps = np.array(reply.json()["outputs"][0]["data"], np.float32)
    np.testing.assert_array_equal(maps, onnx_runtime_says(CONV, pixels=pixels)["maps"].ravel())


def test_grpc_takes_typed_contents(connect, pixels):
    client = connect("grpc")
    request = tritonclient.grpc.service_pb2.ModelInferRequest(model_name="conv")
    given = request.inputs.add(name="pixels", datatype="FP32", shape=pixels.shape)
    given.contents.fp32_contents.extend(pixels.ravel())
    reply = client.stock._client_stub.ModelInfer(request, metadata=client.headers.items())
    assert (
        reply.raw_output_contents[1] == onnx_runtime_says(CONV, pixels=pixels)["scores"].tobytes()
    )


@pytest.mark.parametrize("compression", [None, "gzip", "deflate"])
def test_a_request_above_four_megabytes_works(client, compression):
    pixels = np.tile(np.arange(700, dtype=np.float32), (1, 3, 700, 1))
    key = "request_compression_algorithm" if client.is_http else "compression_algorithm"
    result = client.ask("conv", {"pixels": pixels}, **{key: compression})
    assert pixels.nbytes > 5 << 20
    expected = onnx_runtime_says(CONV, pixels=pixels)["maps"]
    np.testing.assert_array_equal(result.as_numpy("maps"), expected)


def test_an_output_can_be_asked_for_as_its_top_classes(client, pixels):
    outputs = [client.api.InferRequestedOutput("scores", class_count=2)]
    result = client.ask("conv", {"pixels": pixels}, outputs=outputs)
    scores = onnx_runtime_says(CONV, pixels=pixels)["scores"][0]
    best, top = scores.argmax(), result.as_numpy("scores")
    assert (top.shape, result.as_numpy("maps")) == ((2, 2), None)
    labels = ["north", "east", "south", "west"]
    assert top[0, 0].decode() == f"{scores[best]:f}:{best}:{labels[best]}"


def test_a_stream_answers_in_order_and_outlives_a_bad_request(connect, pixels):
    client, answers = connect("grpc"), queue.Queue()
    client.start_stream(lambda result, error: answers.put(error or result))
    for number in range(6):
        inputs = client.inputs({"wrong" if number == 2 else "pixels": pixels + number})
        client.stock.async_stream_infer("conv", inputs, request_id=str(number))
    for number in range(6):
        answer = answers.get(timeout=LIMIT_S)
        if number == 2:
            assert "takes the inputs 'pixels'" in answer.message()
        else:
            expected = onnx_runtime_says(CONV, pixels=pixels + number)["scores"]
            assert answer.get_response().id == str(number)
            np.testing.assert_array_equal(answer.as_numpy("scores"), expected)
    client.stock.stop_stream()


def test_a_stream_needs_the_token(connect):
    stranger, answers = connect("grpc", None), queue.Queue()
    stranger.start_stream(lambda result, error: answers.put(error))
    assert "UNAUTHENTICATED" in answers.get(timeout=LIMIT_S).status()


def test_statistics_count_items_executions_and_failures(client, pixels):
    client.load_model("conv")
    for _ in range(3):
        client.ask("conv", {"pixels": pixels}, model_version="1")
    with pytest.raises(InferenceServerException):
        client.ask("conv", {"pixels": pixels[0]}, model_version="1")
    (stats,) = client.get_inference_statistics("conv", "1")["model_stats"]
    assert (int(stats["inference_count"]), int(stats["execution_count"])) == (6, 3)
    phases = stats["inference_stats"]
    assert [int(phases[each]["count"]) for each in ("success", "fail", "queue")] == [3, 1, 3]
    assert 0 < int(phases["compute_infer"]["ns"]) < int(phases["success"]["ns"])
    assert [int(each["batch_size"]) for each in stats["batch_stats"]] == [2]
    assert len(client.get_inference_statistics()["model_stats"]) > 5


def test_a_model_is_added_loaded_reconfigured_and_unloaded(client, repository):
    folder, index = add_model(repository, "new one", LOOKUP), {"index": np.array([2, 0])}
    assert client.states()["new one"]["state"] == "UNAVAILABLE"
    client.load_model("new one")
    assert client.ask("new one", index).as_numpy("value").tolist() == [30, 10]

    client.load_model(
        "new one", config=json.dumps(config_of(client, "new one") | {"max_batch_size": 2})
    )
    assert config_of(client, "new one")["max_batch_size"] == 2
    (folder / "config.pbtxt").write_text("max_batch_size: many")
    with pytest.raises(InferenceServerException, match=r"config\.pbtxt, line 1"):
        client.load_model("new one")
    assert client.is_model_ready("new one")

    client.unload_model("new one")
    assert client.states()["new one"]["reason"] == "unloaded"
    with pytest.raises(InferenceServerException, match="not ready"):
        client.ask("new one", index)
    shutil.rmtree(folder)
    assert "new one" not in client.states()
    with pytest.raises(InferenceServerException, match="unknown model"):
        client.load_model("../repository")


@pytest.mark.parametrize("model", ["conv", "fast"])
def test_unloading_a_model_frees_it(triton, connect, pixels, model):
    client, runners = connect("http"), triton.engine.dispatcher._request_runners
    client.ask(model, {"pixels": pixels})
    with pytest.raises(InferenceServerException):
        connect("grpc").ask(model, {"pixels": pixels[0]})
    # Each load freezes the heap, after which no cycle in it is collected.
    client.load_model("echo")
    batchers = [weakref.ref(run.__self__) for name, run in runners.items() if f"/{model}/" in name]
    assert batchers
    client.unload_model(model)
    gc.collect()
    left = [each for each in batchers if each()]
    client.load_model(model)
    assert not left


def test_a_setting_that_is_not_supported_is_named(client):
    states = client.states()
    assert (states["conv"]["state"], states["stateful"]["state"]) == ("READY", "UNAVAILABLE")
    assert "response_cache" in states["conv"]["reason"]
    with pytest.raises(InferenceServerException, match="does not support sequence_batching"):
        client.load_model("stateful")


def test_a_revoked_token_stops_working(triton, web):
    made = web.post("/api/tokens", json={"name": "brief", "role": "admin"})
    with triton.client(made.json()["token"]) as client:
        assert client.get("/v2").is_success
        assert web.delete("/api/tokens/brief").is_success
        eventually(lambda: client.get("/v2").status_code == 401)


def test_a_configs_parameters_are_given_back_to_clients(client):
    assert config_of(client, "conv")["parameters"] == {"Trained On": {"string_value": "yard 007"}}
