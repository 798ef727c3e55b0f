import copy
import gc
import os
import signal
import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path
from unittest import mock

import pytest

# Before any library reads them: the tests see no data, cache or model of this machine, and no network.
_HOME = tempfile.TemporaryDirectory(prefix="bench-tests-")
for _name in ("BENCH_CACHE", "BENCH_DATA", "XDG_DATA_HOME", "HF_HOME", "HF_HUB_CACHE"):
    os.environ[_name] = str(Path(_HOME.name, _name.lower()))
os.environ.update(HF_HUB_OFFLINE="1", OMP_NUM_THREADS="1")
os.environ["NUMBA_DISABLE_JIT"] = "1"  # ppi_py would compile for longer than it computes
# The same kernels on every x86 processor, and none with bf16: so precision=auto is fp32.
os.environ["ONEDNN_MAX_CPU_ISA"] = "AVX2"
os.environ.pop("BENCH_DEBUG", None)
# A shell starts a background job with Ctrl-C ignored, and every child would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
gc.disable()  # see `_garbage_collected`
_STARTUP = str(Path(__file__).with_name("startup"))
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, (_STARTUP, os.environ.get("PYTHONPATH"))))


@pytest.fixture(autouse=True)
def _garbage_collected():
    """Collects once after each test, and never walks what is left again. Most of that is torch and transformers."""
    yield
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True, scope="session")
def _no_downloads():
    """Fails a test that would download a data set in this process. No `except Exception` can hide that failure."""
    with mock.patch("pooch.retrieve", lambda url, *_, **__: pytest.fail(f"The test would download {url}.")):
        yield


@pytest.fixture(autouse=True, scope="session")
def _no_searches_of_the_machine():
    """Each fit of `linear` would list the loaded libraries, and each LLM client would read all root certificates."""
    from threadpoolctl import ThreadpoolController

    libraries = cache(ThreadpoolController)
    with (
        mock.patch("bench.methods.linear.threadpool_limits", lambda n, api: libraries().limit(limits=n, user_api=api)),
        mock.patch("ssl.SSLContext.load_verify_locations"),
    ):
        yield


@pytest.fixture(autouse=True, scope="session")
def _weights_loaded_once():
    """transformers is slow to load even a tiny encoder. So a folder with the same files as another gets a copy."""
    from bench.model.encoder import load_pretrained
    from bench.storage import file_digest

    loaded = {}

    def load(kind, folder):
        key = kind, *((path.name, file_digest(path)) for path in sorted(folder.iterdir()) if path.is_file())
        if key not in loaded:
            loaded[key] = load_pretrained(kind, folder)
        return copy.deepcopy(loaded[key])

    with mock.patch("bench.model.encoder.load_pretrained", load):
        yield


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    from bench.data.samples.text import SampleText
    from bench.model.tiny import write_tiny_encoder

    text = SampleText("vocabulary")
    return write_tiny_encoder(tmp_path_factory.mktemp("models") / "tiny", [text.post(None) for _ in range(200)])


@pytest.fixture(scope="session")
def deep(encoder, tmp_path_factory):
    """Unlike `encoder`, it has six layers, and dropout."""
    import torch
    import transformers

    folder = tmp_path_factory.mktemp("deep")
    dropout = {"hidden_dropout_prob": 0.1, "attention_probs_dropout_prob": 0.1}
    config = transformers.AutoConfig.from_pretrained(encoder, num_hidden_layers=6, initializer_range=0.2, **dropout)
    torch.manual_seed(0)
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    transformers.AutoTokenizer.from_pretrained(encoder).save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def quick(encoder):
    """Arguments for a run of well under a second."""
    return {"sample": True, "encoder": encoder, "settings": {"epochs": 3, "min_epoch_steps": 4, "calibration_folds": 0}}


@pytest.fixture(scope="session")
def recorded(tmp_path_factory):
    """A results folder of the invented records of `two_tasks`, with no predictions beside them. Read it only."""
    from invented import two_tasks, write_records

    folder = tmp_path_factory.mktemp("recorded")
    write_records(folder, two_tasks())
    return folder


@pytest.fixture
def cli(capsys):
    """Runs the command in this process."""
    from bench.cli import main
    from support import Finished

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Finished(stop.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def few_documents(monkeypatch):
    """Each run has only a dozen of its documents without gold, and six to test. Its record cannot be reused."""
    from bench.data.splits import take
    from bench.runs.plan import Plan

    def split(plan, *arguments, of_all=Plan.split):
        whole = of_all(plan, *arguments)
        uncoded = take(whole.uncoded, 12)
        hidden = tuple(document for document in whole.hidden if document.id in {kept.id for kept in uncoded})
        return replace(whole, uncoded=uncoded, hidden=hidden, test=whole.test[:6])

    monkeypatch.setattr(Plan, "split", split)


@pytest.fixture
def no_rendering(monkeypatch):
    """A figure is built, but not rendered. Its file counts its parts, so that it changes as the figure does."""

    def counted(figure, file, **_):
        file.write(f"<svg>{[len(axes.get_children()) for axes in figure.axes]}</svg>".encode())

    monkeypatch.setattr("matplotlib.figure.Figure.savefig", counted)


@pytest.fixture
def two_threads():
    import torch

    torch.set_num_threads(2)
    yield
    torch.set_num_threads(1)
