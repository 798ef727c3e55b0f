import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pooch.core
import pytest

import bench
from bench import DataFolder, Download, InputError, Source
from support import own_task, write

CONTENT = "text\nhello\n"


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr("pooch.retrieve", pooch.core.retrieve)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    write("served/open.csv", CONTENT)
    Path("data").mkdir()
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory="served")) as found:
        threading.Thread(target=found.serve_forever, args=(0.01,), daemon=True).start()
        yield found
        found.shutdown()


def fetch(server, content=CONTENT):
    download = Download(f"http://127.0.0.1:{server.server_port}/open.csv", hashlib.sha256(content.encode()).hexdigest())
    return DataFolder(Path("data")).file(Source("open", "Under the test licence.", (download,)), download)


def stop(server):
    server.shutdown()
    server.server_close()


def test_a_missing_file_is_downloaded_once_with_its_terms(server, capsys):
    assert fetch(server).read_text() == CONTENT
    assert "Under the test licence." in capsys.readouterr().err
    stop(server)
    assert fetch(server) == Path("data/open/open.csv")


def test_any_other_test_that_would_download_fails(server, monkeypatch, tmp_path):
    monkeypatch.undo()
    monkeypatch.chdir(tmp_path)
    with pytest.raises(pytest.fail.Exception, match="would download"):
        fetch(server)


def test_a_wrong_checksum_leaves_nothing(server):
    with pytest.raises(InputError, match="wrong checksum"):
        fetch(server, "other")
    assert not list(Path("data/open").iterdir())


def test_without_a_network_the_message_says_where_the_file_goes(server):
    stop(server)
    with pytest.raises(InputError, match=r"by hand and put it in data.open"):
        fetch(server)


def test_data_may_name_one_sources_folder_and_others_are_sought_elsewhere(monkeypatch):
    first, second = (Source(name, "", marks=(f"{name}.csv",)) for name in ("first", "second"))
    write("mine/first.csv", "")
    write("home/second/second.csv", "")
    monkeypatch.setenv("BENCH_DATA", "home")
    folder = DataFolder(Path("mine"))
    assert (folder.find(first), folder.find(second)) == (Path("mine"), Path("home/second"))


def test_a_sample_and_real_data_never_stand_in_for_each_other(monkeypatch):
    bench.write_sample("clpsych_a", "sample")
    bench.write_sample("annomi", "real")
    Path("real/SYNTHETIC.txt").unlink()
    monkeypatch.setenv("BENCH_DATA", "sample")
    with pytest.raises(InputError, match="No umd data"):
        bench.load_corpus("clpsych_a", data="real")
    assert (bench.load_corpus("clpsych_a").sample, bench.load_corpus(own_task()).sample) == (True, False)
    monkeypatch.setenv("BENCH_DATA", "real")
    with pytest.raises(InputError, match="is a synthetic sample"):
        bench.load_corpus("annomi", data="sample")
