import threading
from functools import partial
from hashlib import sha256
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from clnlu_bench import ClnluError, Source

CONTENT = b"book a flight\n"


@pytest.fixture
def server(tmp_path):
    """Serves `tmp_path/served` on the loopback interface."""
    (tmp_path / "served").mkdir()
    (tmp_path / "served/seq.in").write_bytes(CONTENT)
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "served")) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        yield http
        http.shutdown()


@pytest.fixture
def source(server, tmp_path, monkeypatch):
    monkeypatch.setenv("CLNLU_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("CLNLU_DATA", raising=False)
    return Source("toy/seq.in", f"http://127.0.0.1:{server.server_port}/seq.in", sha256(CONTENT).hexdigest())


@pytest.fixture
def cached(tmp_path):
    return tmp_path / "cache/data/toy/seq.in"


@pytest.fixture
def provided(source, tmp_path, monkeypatch):
    monkeypatch.setenv("CLNLU_DATA", str(tmp_path / "provided"))
    (tmp_path / "provided/toy").mkdir(parents=True)
    return tmp_path / "provided/toy/seq.in"


def assert_explains(source, problem, put_at):
    with pytest.raises(ClnluError, match=problem) as caught:
        source.fetch()
    assert all(part in str(caught.value) for part in (source.path, source.address, str(put_at)))


def test_downloads_once_and_prints_nothing(source, cached, tmp_path, capsys):
    assert source.fetch() == cached
    (tmp_path / "served/seq.in").unlink()
    assert source.fetch().read_bytes() == CONTENT
    assert capsys.readouterr().out == ""


def test_mends_a_damaged_cache(source):
    source.fetch().write_bytes(b"book a")
    assert source.fetch().read_bytes() == CONTENT


def test_keeps_no_download_with_the_wrong_checksum(source, cached, tmp_path):
    (tmp_path / "served/seq.in").write_bytes(b"something else")
    assert_explains(source, "wrong checksum", cached)
    assert not list(cached.parent.iterdir())


def test_explains_a_dead_address(source, cached, tmp_path):
    (tmp_path / "served/seq.in").unlink()
    assert_explains(source, "HTTP 404", cached)


def test_explains_a_lost_connection(source, cached, server):
    server.verify_request = lambda *_: False
    assert_explains(source, "is missing and cannot be downloaded", cached)


def test_reads_a_provided_file_in_place(source, provided, cached):
    provided.write_bytes(CONTENT)
    assert source.fetch() == provided
    assert not cached.exists()


def test_refuses_a_damaged_provided_file_and_leaves_it(source, provided):
    provided.write_bytes(b"book a")
    assert_explains(source, "is damaged", provided)
    assert provided.read_bytes() == b"book a"


def test_downloads_what_is_not_provided_into_the_cache(source, provided, cached):
    assert source.fetch() == cached
    assert not list(provided.parent.iterdir())
