import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from driftline.config.schema import Schema
from driftline.config.yaml_file import MAX_BYTES, YamlFile
from driftline.domain.errors import ConfigError


class Camera(Schema):
    name: str
    slo_ms: float = 500
    paused: bool = False


class Site(Schema):
    cameras: list[Camera]


def load_yaml(path, schema):
    return YamlFile(path).validate(schema)


CLEAN = "cameras:\n  - name: Café\n    slo_ms: 250\n"
ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(9)
)
ALIAS_TOWER = "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(30))


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-16-be"),
        CLEAN.replace("\n", "  \r\n\r\n"),
        CLEAN.replace(": ", ":\xa0"),
        CLEAN.replace(" ", "\xa0"),
        CLEAN.replace(":\n", ":\u202f\n\xa0\n"),
        CLEAN.replace("slo_ms", "SLO-ms").replace("250", "'2.5e2'"),
        f"# The site\n---\n{CLEAN}    paused:\n---\n",
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(write, saved):
    assert load_yaml(write("site.yaml", saved), Site).cameras == [Camera(name="Café", slo_ms=250)]


def test_json_may_have_tabs_and_escaped_emoji(write):
    text = json.dumps({"cameras": [{"name": "🚚", "paused": True}]}, indent="\t")
    assert load_yaml(write("site.json", text), Site).cameras == [Camera(name="🚚", paused=True)]


@pytest.mark.parametrize("name", ["no", "010", "1.10", "12:30", "2024-01-02"])
def test_text_that_looks_like_another_type_stays_text(write, name):
    assert load_yaml(write("camera.yaml", f"name: {name}"), Camera).name == name


def test_anchors_and_merges_share_settings(write):
    text = "cameras:\n- &first {name: a, slo_ms: 90}\n- {name: b, <<: *first}"
    assert load_yaml(write("site.yaml", text), Site).cameras[1] == Camera(name="b", slo_ms=90)


MISTAKES = {
    "line 4: cameras[0].pasued: unknown key 'pasued'. Did you mean 'paused'?": CLEAN
    + "    pasued:",
    "line 4: the key 'name' is also on line 2": CLEAN + "    name: b",
    "the key 'name' is given twice": CLEAN + "    Name: b",
    "line 4: cameras[1]: the key 'name' is missing": CLEAN + "  - paused: yes",
    "line 3: cameras[0].slo_ms: this should be a valid number": CLEAN.replace("250", "fast"),
    "line 3: cameras[0].slo_ms: this should be a finite number": CLEAN.replace("250", "nan"),
    "line 1: cameras: this should be a list": "cameras: gate",
    "line 1: this should be lines of `key: value`": "just some words",
    "line 2: YAML does not allow a tab": "cameras:\n\t- name: a",
    "line 1: there is a no-break space": "cameras: [{name:\xa0a}]",
    "line 2: there is a no-break space": "cameras:\n- name: a\xa0# The gate",
    "line 3: there is a no-break space": "cameras:\n- name: a\n  'paused':\xa0yes",
    "line 1: inside [ ] or { }, a variable needs quotes": "cameras: [{name: ${GATE}}]",
    "line 2: with aliases expanded": f"a: &a {'x' * 500_000}\nb: [{'*a, ' * 60}]",
    "line 3: this is not valid YAML": "cameras: [\n  a,\n",
    "line 1: tags (!) are not allowed": "cameras: !!python/name:builtins.list",
    "line 1: this alias (*) has no finished anchor": "cameras: &self [*self]",
    "line 1: a key must be text": "[a]: b",
    "line 5: a second document": f"{CLEAN}---\n{CLEAN}",
    "line 2: there is a control character": "cameras:\n- name: \x07",
    "an escape such as": 'cameras: "\\ud800"',
    "line 2: this is not UTF-8 text": CLEAN.encode("cp1252"),
    "the file is empty": "",
    "it holds no settings": "# cameras:",
    "limit of 1 MiB": "#" * (MAX_BYTES + 1),
    "line 1: it nests deeper than the limit": "[" * 5000,
    "line 21: it nests deeper than the limit": ALIAS_TOWER,
    "limit of 100,000 values": ALIAS_BOMB,
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_given_with_its_file_line_and_cause(write, message):
    path = write("site.yaml", MISTAKES[message])
    with pytest.raises(ConfigError) as caught:
        load_yaml(path, Site)
    assert str(caught.value).startswith(str(path))
    assert message in str(caught.value)


@pytest.mark.parametrize("line", ["slo_ms: hunter2", "name: 'hunter2", "name: !hunter2"])
def test_a_message_never_quotes_a_value_since_it_may_be_a_password(write, line):
    with pytest.raises(ConfigError) as caught:
        load_yaml(write("camera.yaml", line), Camera)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("name", ["missing.yaml", ".", "nul\0.yaml"])
def test_a_path_that_is_no_file_is_a_mistake(tmp_path, name):
    with pytest.raises(ConfigError, match="Check the path"):
        load_yaml(tmp_path / name, Site)


PIECES = [*"[]{},\"'\n|?#%", "cameras", "name", ": ", "- ", "  ", "&a ", "*a", "<<", "\\U9", "---"]


@settings(
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_any_jumble_is_refused_with_a_message(write, jumble):
    with pytest.raises(ConfigError):
        load_yaml(write("site.yaml", f"unknown: {jumble}"), Site)
