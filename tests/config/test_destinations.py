from dataclasses import replace

import pytest

from driftline.config.destinations import DestinationChange, read_destinations
from driftline.config.yaml_file import YamlFile
from driftline.domain.delivery_rules import Rules
from driftline.domain.errors import ConfigError
from tests.support.alerts import destination
from tests.support.receiver import SECRET, certificate


def read(folder, *entries):
    path = folder / "site.yaml"
    path.write_text("destinations:\n" + "".join(f"  - {entry}\n" for entry in entries))
    return read_destinations(YamlFile(path))


def test_a_file_names_brokers_and_webhooks(tmp_path):
    cert, key = certificate(tmp_path)
    (tmp_path / "both.pem").write_text(key.read_text() + cert.read_text())
    broker, hook = read(
        tmp_path,
        "{Name: home, URL: 'MQTTS://me:p%40ss@[::1]:8884', ca_file: both.pem, topic_prefix: a/b/}",
        f"{{name: hook, url: 'http://h/p?k=v', secret: '{SECRET}', kinds: Zone, cooldown_s: 5}}",
    )
    target = broker.target
    assert (target.url, target.username, target.password) == ("mqtts://[::1]:8884", "me", "p@ss")
    assert (target.ca_certificate, target.topic_prefix) == (cert.read_text().strip(), "a/b")
    assert (broker.from_file, target.snapshots, hook.target.snapshots) == (True, True, False)
    assert hook.rules == Rules(kinds=("zone",), cooldown_s=5, confirmed_only=True)
    assert hook.target.address == "http://h/***"
    assert SECRET not in repr(hook)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ("url: 'ftp://u:hush@h'", "Write mqtt://host:1883"),
        ("url: 'mqtt://u:hush/x@h'", "give any password separately"),
        ("url: 'mqtt://h:70000'", "Write mqtt://host:1883"),
        ("url: 'http://[1:2]/hush'", "no valid host"),
        ("url: 'mqtt://h/hush'", "Put the topic in `topic_prefix`"),
        ("url: 'http://h/***'", "masked"),
        ("url: 'http://h', secret: hush", "openssl rand"),
        (f"url: 'mqtt://h', secret: '{SECRET}'", "`secret` is for webhook"),
        ("url: 'http://h', topic_prefix: a", "`topic_prefix` is for mqtt"),
        ("url: 'mqtt://h', topic_prefix: 'a/#'", "cannot start a topic"),
        ("url: 'mqtt://h', password: hush", "no username"),
        ("url: 'mqtt://u:hush@h', password: hush", "both in `url` and beside it"),
        ("url: 'http://h', headers: {Webhook-Id: hush}", "sets the header"),
        ("url: 'http://h', headers: {X-Key: \"hush\\nHost: x\"}", "one line of ASCII"),
        ("url: 'mqtts://h', ca_certificate: hush", "not a certificate"),
        ("url: 'mqtts://h', ca_file: absent.pem", "cannot read it"),
        ("url: 'http://h', kinds: [zones]", "'zone'"),
        ("url: 'http://h', min_score: 80", "min_score"),
        ("url: 'http://h', min_size: 0.5, max_size: 0.1", "No object would pass"),
        ("url: 'http://h', cooldown: 5", "Did you mean 'cooldown_s'"),
    ],
)
def test_a_mistake_gets_its_line_and_cause_and_no_secret(keys, cause, tmp_path):
    with pytest.raises(ConfigError, match=r"site\.yaml, line 3") as raised:
        read(tmp_path, "{name: good, url: 'http://h'}", f"{{name: bad, {keys}}}")
    assert cause in str(raised.value)
    assert "hush" not in str(raised.value)


def test_two_of_one_name_are_refused(tmp_path):
    with pytest.raises(ConfigError, match=r"line 3.*Two destinations"):
        read(tmp_path, *["{name: a, url: 'http://h'}"] * 2)


def test_a_change_keeps_a_password_but_never_hands_it_to_another_host():
    old = destination(url="mqtt://a", username="u", password=" hush ", labels=["car"])
    kept = DestinationChange(cooldown_s=9).applied_to(old)
    assert (kept.target.password, kept.rules) == (" hush ", replace(old.rules, cooldown_s=9))
    with pytest.raises(ConfigError, match="Give the password again"):
        DestinationChange(url="mqtt://b").applied_to(old)
    assert DestinationChange(url="mqtt://b", password="").applied_to(old).target.password is None
