"""A model in the Hugging Face cache is read with its own prompt, whichever library put it there."""

import hashlib
import json
import shutil
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import huggingface_hub
import pytest

from bench import DataFolder, InputError
from bench.model.files import encoder_paths
from bench.model.hub import locate
from bench.model.sentence_models import Reading

COMMIT = "a" * 40
DECLARED = {
    "modules.json": [{"type": "Transformer", "path": ""}, {"type": "Pooling", "path": "1_Pooling"}],
    "1_Pooling/config.json": {"pooling_mode_cls_token": True},
    "config_sentence_transformers.json": {"prompts": {"usual": "passage: "}, "default_prompt_name": "usual"},
}


class Hub(BaseHTTPRequestHandler):
    """Serves one model's `files`, and counts the `requests`."""

    def answer(self):
        self.server.requests.append(self.path)
        files = self.server.files
        if "/tree/" in self.path:
            body = json.dumps([{"type": "file", "path": n, "size": len(files[n]), "oid": "0" * 40} for n in files])
        elif self.path.startswith("/api/"):
            body = json.dumps({"id": "some/model", "sha": COMMIT, "siblings": [{"rfilename": n} for n in files]})
        else:
            body = files[self.path.partition(f"{COMMIT}/")[2]]
        body = body.encode() if isinstance(body, str) else body
        self.send_response(200)
        for header in {"Content-Length": len(body), "ETag": hashlib.sha256(body).hexdigest()}.items():
            self.send_header(*header)
        self.send_header("X-Repo-Commit", COMMIT)
        self.end_headers()
        self.wfile.write(body * (self.command == "GET"))

    do_GET = do_HEAD = answer

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(encoder, monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        server.requests, server.files = [], {path.name: path.read_bytes() for path in encoder_paths(encoder)}
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        endpoint = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        constants = {"HF_HUB_OFFLINE": False, "HF_HUB_DISABLE_TELEMETRY": True, "ENDPOINT": endpoint}
        constants["HUGGINGFACE_CO_URL_TEMPLATE"] = endpoint + "/{repo_id}/resolve/{revision}/{filename}"
        for name, value in {**constants, "HF_HUB_CACHE": str(Path("hub").resolve())}.items():
            monkeypatch.setattr(huggingface_hub.constants, name, value)
        monkeypatch.setattr(huggingface_hub, "list_repo_files", huggingface_hub.HfApi(endpoint).list_repo_files)
        download = partial(huggingface_hub.snapshot_download, endpoint=endpoint)
        monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
        assert huggingface_hub.hf_hub_url("some/model", "config.json").startswith(endpoint)
        yield server
        server.shutdown()


def cached_by_transformers(encoder):
    snapshot = Path("hub/models--some--model/snapshots", COMMIT)
    shutil.copytree(encoder, snapshot)
    (snapshot.parents[1] / "refs").mkdir()
    (snapshot.parents[1] / "refs/main").write_text(COMMIT)
    return snapshot


@pytest.mark.parametrize("was_cached", [True, False], ids=["by transformers", "by bench"])
@pytest.mark.parametrize(
    ("declared", "expected"),
    [
        (DECLARED, Reading("cls", "passage: ", "passage: ", "passage: ")),
        (dict(list(DECLARED.items())[:2]), Reading("cls")),
        ({}, Reading()),
    ],
    ids=["a prompt", "pooling alone", "plain"],
)
def test_a_model_is_asked_about_once_and_then_read_with_no_request(hub, encoder, was_cached, declared, expected):
    hub.files |= {name: json.dumps(content) for name, content in declared.items()}
    if was_cached:
        cached_by_transformers(encoder)
    assert locate("some/model", DataFolder()).reading == expected
    hub.requests.clear()
    assert (locate("some/model", DataFolder()).reading, hub.requests) == (expected, [])


def test_with_no_network_a_model_whose_prompt_is_unknown_is_refused_and_its_folder_serves(hub, encoder, monkeypatch):
    snapshot = cached_by_transformers(encoder)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(InputError, match=f"needs a prompt.*--encoder.*{COMMIT}"):
        locate("some/model", DataFolder())
    assert (locate(str(snapshot), DataFolder()).reading, hub.requests) == (Reading(), [])
