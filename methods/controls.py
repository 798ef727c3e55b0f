"""Controls that are given more gold labels than the methods, to show what those would have bought.

`clean_validation` (Zhu et al. 2023) takes the baseline's calibration. Use it under `paper` or with `refit=false`, since
otherwise the baseline trains on the validation labels itself.
"""

from collections.abc import Sequence

from bench import Document, Method, Needs, Run


class CleanValidation(Method):
    """Control: the baseline, which also trains on the validation labels, for a fixed number of epochs."""

    name = "clean_validation"
    kind = "control"
    citation = "Zhu et al. 2023, arXiv 2305.17442"
    needs = Needs(validation_labels=True)

    def training_set(self, run: Run, documents: Sequence[Document]) -> Sequence[Document]:
        return [*documents, *filter(run.schema.is_gold, run.validation)]

    def validation(self, run: Run) -> tuple[str, Sequence[Document]]:
        return run.schema.metric, ()


class FullLabels(Method):
    """Control: the ceiling, trained with the gold that the task or a budget hides."""

    name = "full_labels"
    kind = "control"
    needs = Needs(hidden_codes=True)

    def training_set(self, run: Run, documents: Sequence[Document]) -> Sequence[Document]:
        return [*documents, *run.hidden]
