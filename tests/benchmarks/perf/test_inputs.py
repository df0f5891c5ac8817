import base64
import json

import numpy as np
import pytest

from driftline.benchmarks.perf.inputs import InputOptions, make_workload
from driftline.benchmarks.perf.model import InputTensor, ModelInfo, Port
from driftline.domain.errors import ConfigError

ONE_TO_FOUR = np.arange(1, 5, dtype="<i4").tobytes()
B64 = base64.b64encode(ONE_TO_FOUR).decode()


def model(datatype="INT32", shape=(2, -1), max_batch=4):
    return ModelInfo("m", max_batch, {"IN": Port("IN", datatype, shape)}, {})


def tensors(served, **options):
    workload = make_workload(served, InputOptions(**options))
    return [[request.inputs["IN"] for request in stream] for stream in workload.streams]


@pytest.fixture
def file(tmp_path):
    def write(data, name="data.json"):
        text = data if isinstance(data, str) else json.dumps({"data": data})
        (tmp_path / name).write_text(text)
        return str(tmp_path / name)

    return write


@pytest.mark.parametrize(
    "given",
    [
        [1, 2, 3, 4],
        [[1, 2.0], [3, 4]],
        {"b64": B64},
        {"content": [1, 2, 3, 4], "shape": [2, 2]},
        {"content": {"b64": B64}, "shape": [2, 2]},
    ],
)
def test_each_spelling_of_a_tensor_gives_the_same_bytes(file, given):
    found = tensors(model(), sources=[file([{"IN": given}])], shapes=["IN:2,2"])
    assert found == [[InputTensor("INT32", (1, 2, 2), ONE_TO_FOUR)]]


def test_an_entrys_shape_outranks_the_flag(file):
    data = [{"IN": {"content": [1, 2], "shape": [2, 1]}}, {"IN": [1, 2, 3, 4]}]
    (found,) = tensors(model(), sources=[file(data)], shapes=["IN:2,2"])
    assert [tensor.shape for tensor in found] == [(1, 2, 1), (1, 2, 2)]
    with pytest.raises(ConfigError, match="differ in shape"):
        tensors(model(), sources=[file(data)], shapes=["IN:2,2"], batch_size=2)


def test_batches_take_entries_in_turn_across_files(file):
    sources = [file([{"IN": [1]}, {"IN": [2]}]), file([{"IN": [3]}], "more.json")]
    (found,) = tensors(model("UINT8", (1,)), sources=sources, batch_size=2)
    assert [(each.shape, list(each.data)) for each in found] == [((2, 1), [1, 2]), ((2, 1), [3, 1])]


def test_lists_of_lists_are_sequences(file):
    data = [[{"IN": ["a"]}, {"IN": ["é"]}], [{"IN": {"b64": "AQAAAGI="}}]]
    workload = make_workload(model("BYTES", (1,), 0), InputOptions(sources=[file(data)]))
    sent = [[request.inputs["IN"].data for request in stream] for stream in workload.streams]
    assert workload.are_sequences
    assert sent == [[b"\1\0\0\0a", b"\2\0\0\0\xc3\xa9"], [b"\1\0\0\0b"]]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ('{"data": [\n{"IN": [1, 2,]}]}', "line 2: this is not valid JSON"),
        ('{"data": [{"IN": [1, 2], "IN": [3, 4]}]}', "'IN' is given twice"),
        ('{"dta": []}', "Did you mean 'data'"),
        ("[]", 'needs a list named "data"'),
        ("[" * 100_000, "nested too deeply"),
        ([{"IN": [1, 2]}, {}], r"data\[1\] lacks the input 'IN'"),
        ([{"OUT": [1, 2]}], "no input 'OUT'"),
        ([[{"IN": [1, 2]}], {"IN": [1, 2]}], r"data\[1\] must be a sequence"),
        ([{"IN": [1, 2, 3]}], r"3 values, and the shape \[2\] needs 2"),
        ([{"IN": [1, 2.5]}], "cannot hold 2.5"),
        ([{"IN": [1, 2**31]}], "cannot hold 2147483648"),
        ([{"IN": [1, "2"]}], "unquoted"),
        ([{"IN": [1, None]}], "cannot hold null"),
        ([{"IN": {"b64": B64}}], r"16 bytes, and INT32 \[2\] needs 8"),
        ([{"IN": {"b64": "not base64!"}}], "not base64"),
        ([{"IN": {"content": [1, 2], "shape": [1, 2]}}], "no batch dimension"),
        ([{"IN": {"shape": [2]}}], 'either "content" or "b64"'),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_mistake_in_the_file_is_named_with_its_place(file, data, message):
    with pytest.raises(ConfigError, match=rf"data\.json.*{message}"):
        tensors(model(shape=(2,)), sources=[file(data)])


def test_a_folder_holds_raw_values_or_lines_or_one_picture(tmp_path):
    def read(served, data):
        (tmp_path / "IN").write_bytes(data)
        return tensors(served, sources=[str(tmp_path)])[0][0].data

    assert read(model(shape=(4,)), ONE_TO_FOUR) == ONE_TO_FOUR
    assert read(model("BYTES", (2,)), b"a\r\nb\r\n") == b"\1\0\0\0a\1\0\0\0b"
    assert read(model("BYTES", (1,)), b"\xff\xd8\n\n") == b"\4\0\0\0\xff\xd8\n\n"
    with pytest.raises(ConfigError, match="IN: there are 16 bytes"):
        read(model(shape=(5,)), ONE_TO_FOUR)


def test_made_up_data_has_the_chosen_shape():
    options = {"shapes": ["IN:2,3"], "batch_size": 4}
    [[random]] = tensors(model("FP16"), **options)
    [[zero]] = tensors(model("FP16"), sources=["zero"], **options)
    assert zero == InputTensor("FP16", (4, 2, 3), bytes(48))
    assert len(set(np.frombuffer(random.data, np.float16))) == 6


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "--shape IN:2,N"),
        ({"shapes": ["IN:3,3"]}, "does not fit"),
        ({"shapes": ["IN=2,2"]}, "Cannot read --shape"),
        ({"shapes": ["IN:2,9999999999"]}, "would be over"),
        ({"shapes": ["IN:2,2"], "batch_size": 5}, "-b at most 4"),
        ({"sources": ["zero", "random"]}, "--input-data once"),
    ],
)
def test_flags_that_do_not_suit_the_model_are_refused(options, message):
    with pytest.raises(ConfigError, match=message):
        tensors(model(), **options)
