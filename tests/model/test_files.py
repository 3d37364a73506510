import json
import os
import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import random_network

import gqsim as gq
from gqsim.model import example_text

names = st.lists(
    st.text(st.characters(categories=["L", "N", "P", "S", "Zs"]), min_size=1).filter(str.strip),
    min_size=1,
    max_size=4,
    unique_by=lambda name: unicodedata.normalize("NFC", name),
)


@given(names, st.integers(0), st.sampled_from([".toml", ".json"]))
def test_files_and_dicts_are_lossless(tmp_path, names, seed, suffix):
    rng = np.random.default_rng(seed)
    net = random_network(rng, len(names)).replace(names=names, arrival=10 ** rng.uniform(-30, 30, len(names)))
    net.to_file(tmp_path / f"model{suffix}")
    assert gq.Network.from_file(tmp_path / f"model{suffix}") == net
    assert gq.Network.from_dict(json.loads(json.dumps(net.to_dict()))) == net


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("spelling", ["café", '"café"', "'café'"])
def test_files_as_people_save_them(tmp_path, encoding, newline, spelling):
    text = "# l'entrée\n" + example_text("recurrent").replace("web", spelling).replace("format = 1", "")
    (tmp_path / "model.TOML").write_text(text, encoding=encoding, newline=newline)
    assert gq.Network.from_file(tmp_path / "model.TOML") == gq.example("recurrent").replace(names=["café", "db"])


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("m.toml", "[queue.a]\nservise = 1", r"'a': unknown key 'servise'. Did you mean 'service'"),
        ("m.toml", "[queues.a]\nservice = 1", r"'queues'.*Did you mean 'queue'"),
        ("m.toml", "[a]\nservice = 1", r"\[queue.web\]"),
        ("m.toml", "[queue]\nservice = 1", r"\[queue.web\]"),
        ("m.toml", "[queue.a.b]\nservice = 1", r'\[queue."a.b"\]'),
        ("m.toml", "[queue.a b]\nservice = 1", r"line 1.*queue.a b"),
        ("m.toml", "[queue.a]\nservice = 1,5", r"line 2.*service = 1,5"),
        ("m.toml", "[queue.a]\nservice = 1\n[queue.a]\nservice = 2", r"twice"),
        ("m.toml", "[queue.a]\nservice = [1]", r"'a': service is \[1\]"),
        ("m.toml", "[queue.a]\nservice = 1\np_plus = { b = 1 }", r"no queue named 'b'"),
        ("m.toml", "format = 2\n[queue.a]\nservice = 1", r"Upgrade gqsim"),
        ("m.toml", "", r"no named queues"),
        ("m.json", '{"queue": {"a": {"service": 1}, "a": {"service": 2}}}', r"'a' is given twice"),
        ("m.json", '{"queue": {"a": {"service": NaN}}}', r"'a': service is nan"),
        ("m.json", "[1]", r"not a table"),
        ("m.json", "[" * 100_000, r"nested too deeply"),
        ("m.json", '{"queue": ', r"not valid JSON"),
        ("m.yaml", "", r"\.toml or \.json"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_files_are_explained(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(gq.ModelError, match=message) as caught:
        gq.Network.from_file(tmp_path / name)
    assert name in str(caught.value)


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_another_encoding_is_named_as_the_cause(tmp_path, encoding):
    (tmp_path / "m.toml").write_text("[queue.café]\nservice = 1", encoding=encoding)
    with pytest.raises(gq.ModelError, match="UTF-8"):
        gq.Network.from_file(tmp_path / "m.toml")


def test_a_failed_write_loses_nothing(tmp_path, monkeypatch):
    def disk_full(_):
        raise OSError(28, "No space left on device")

    path = tmp_path / "model.toml"
    gq.example("queue").to_file(path)
    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(OSError, match=r"model\.toml"):
        gq.example("tandem").to_file(path)
    assert gq.Network.from_file(path) == gq.example("queue")
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.skipif(os.name != "posix", reason="POSIX permissions and links")
def test_rewriting_keeps_permissions_and_links(tmp_path):
    path, link = tmp_path / "model.toml", tmp_path / "link.toml"
    path.touch(0o600)
    link.symlink_to(path)
    gq.example("queue").to_file(link)
    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o600
    assert gq.Network.from_file(path) == gq.example("queue")
