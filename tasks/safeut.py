"""SafeUT crisis chats (Medina Grespan et al. 2023). The data is private, so its format is the own-data one."""

from collections.abc import Iterable
from pathlib import Path

from bench import (
    DataFolder,
    Document,
    SampleText,
    Schema,
    Source,
    Task,
    Values,
    read_documents,
    read_pool,
    write_sample_table,
    write_table,
)

from . import codebooks

SAFEUT = Source(
    "safeut",
    "SafeUT's chats are private; those who hold them export utterances.csv as docs/own-data.md describes.",
    marks=("utterances.csv",),
)

_LAMBDAS: dict[str, Values] = {  # the paper's table 10
    "multitask": {"lambda_e": 1e-3},
    "rules": {"lambda_e": 1e-4, "lambda_no_code": 1.0, "lambda_codes": 1e-4, "lambda_joint": 1e-3},
    "rules_no_code": {"lambda_e": 1e-3, "lambda_no_code": 10.0},
    "rules_codes": {"lambda_e": 1e-4, "lambda_codes": 1e-3},
    "rules_joint": {"lambda_e": 1e-4, "lambda_joint": 1e-2},
}
_CUES = {
    "D1": "I have had dark thoughts in the past.",
    "D2": "I am having dark thoughts now.",
    "D2a": "I do not feel safe tonight.",
    "D2b": "I sometimes wish that I could disappear.",
    "D3": "The crisis is happening at this moment.",
    "D6": "I have thought about it in some detail.",
    "D6b": "Nothing here would stop me.",
    "D9": "I was in hospital for this last year.",
}


class SafeUT(Task):
    """Risk codes on a client's utterances, and the counsellor's risk label for the session."""

    name = "safeut"
    codebook = codebooks.SAFEUT
    citation = "Medina Grespan et al. 2023, ACL"
    schema = Schema(
        labels=("lower", "higher"),
        codes=tuple(_CUES),
        coded_role="client",
        rules={
            "codes": ("D9 -> D1", "D2a -> D2", "D3 -> D2", "D3 -> D2a", "D3 -> D6", "D3 -> D6b", "D6b -> D6"),
            "joint": tuple(f"label.lower -> not {code}" for code in ("D2a", "D3", "D6", "D6b")),
        },
        metric="coded_micro_f1",
    )
    source = SAFEUT
    pools = {"unlabelled": SAFEUT}
    speakers = {"client": "client patient", "counselor": "counselor therapist"}
    markers = {"[#PERSON]": "person name", "[#SCHOOL]": "school", "[#ZIP-CODE]": "zip code", "[#DATE]": "date"}

    def read(self, data: DataFolder) -> Iterable[Document]:
        return read_documents([data.folder(SAFEUT) / "utterances.csv"], self.schema)

    def has_pool(self, name: str, data: DataFolder) -> bool:
        return (data.folder(SAFEUT) / "unlabelled.csv").is_file()

    def read_pool(self, name: str, data: DataFolder) -> Iterable[Document]:
        return read_pool(data.folder(SAFEUT) / "unlabelled.csv")

    def method_settings(self, profile: str, method: str) -> Values:
        tap: Values = {"tap_epochs": 5, "tap_batch_size": 4}
        return {**_LAMBDAS, "tap": tap}.get(method, {}) if profile == "paper" else {}

    def write_sample(self, folder: Path) -> None:
        """A tenth of the paper's sessions, in its proportions."""
        sizes = {"train": (14, 539), "validation": (14, 0), "test": (15, 60)}
        path = folder / SAFEUT.name / "utterances.csv"
        write_sample_table(
            path,
            self.schema,
            sizes=sizes,
            cues=_CUES,
            other_role="counselor",
            length=23,
            coded_share=0.12,
            highest_share=0.15,
        )
        text = SampleText(self.name)
        write_table(path.with_name("unlabelled.csv"), ("text",), [(text.post(None),) for _ in range(40)])
