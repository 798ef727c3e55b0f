"""Multi-task learning from document labels (Medina Grespan et al. 2023, section 5.1).

L_U is the binary cross-entropy of the coded documents (U), summed over a segment's codes and `no_code`. L_E is taken on
the labels of the label-only documents (E) and of U. Under `paper` it is taken on E alone, where there is one
(`labels_of_u`), and each batch is all U or all E. In minibatches outside `paper`, L_E is multiplied by the ratio of
labels to coded segments, if that is above 1.

`document_only` chooses its epoch on a tenth of E where validation has no labels, which is our choice.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace

from pydantic import Field
from torch import Tensor
from torch.nn.functional import one_hot

from bench import Batch, Document, Loss, Method, MethodSettings, Needs, Output, Run, Schema, Settings, Values

Cost = Callable[[Output, Batch], Tensor]


class LabelOptions(MethodSettings):
    lambda_e: float = Field(0.1, ge=0, description="λ_E: the weight of the label loss, on a task with codes.")


LABEL_DEFAULTS: Mapping[str, Values] = {"light": {"lambda_e": 1.0}, "finetune": {"lambda_e": 1.0}}
"""With a lower λ_E, the penalty of these profiles leaves the label head all but untrained."""


def with_uncoded(run: Run, documents: Sequence[Document]) -> Sequence[Document]:
    """Adds E, but keeps what an earlier method has made of any of its documents."""
    present = {document.id for document in documents}
    return [*documents, *(document for document in run.uncoded if document.id not in present)]


class Multitask(Method):
    """Adds the documents that have only a label: L_U + λ_E L_E."""

    name = "multitask"
    citation = "Medina Grespan et al. 2023, section 5.1"
    needs = Needs(codes=True, labels=True)
    Options: type[MethodSettings] = LabelOptions
    defaults = {**LABEL_DEFAULTS, "paper": {"lr": 5e-5, "batch_size": 4}}
    search: Mapping[str, Sequence[float]] = {"lambda_e": (0.001, 0.01, 0.1, 1.0, 5.0)}

    def ranges(self, settings: Settings) -> Mapping[str, Sequence[float | str]]:
        """The paper's grids suit a step's means. The solver sums, so there each λ is tried about its default."""
        weights = {name: getattr(self.options, name) for name in self.search if settings.solves and "lambda" in name}
        about = {name: [float(f"{w * factor:.3g}") for factor in (0.1, 0.3, 1, 3, 10)] for name, w in weights.items()}
        return {**super().ranges(settings), **about}

    def unread_options(self, schema: Schema) -> Collection[str]:
        return () if schema.labels else ("lambda_e",)

    def training_set(self, run: Run, documents: Sequence[Document]) -> Sequence[Document]:
        return with_uncoded(run, documents)

    def losses(self, run: Run) -> Sequence[Loss]:
        return [run.label_loss(self.options.lambda_e)] if run.schema.labels else []


class DocumentOnly(Method):
    """Trains on E's labels alone, and chooses its epoch by document F1."""

    name = "document_only"
    citation = "Medina Grespan et al. 2023, footnote 7"
    needs = Needs(codes=True, labels=True, uncoded=True)

    def training_set(self, run: Run, documents: Sequence[Document]) -> Sequence[Document]:
        gold = {document.id for document in run.train}
        return [document for document in with_uncoded(run, documents) if document.label and document.id not in gold]

    def losses(self, run: Run) -> Sequence[Loss]:
        return [run.label_loss(1.0)]

    def validation(self, run: Run) -> tuple[str, None]:
        return "document_f1", None


def sure(labels: Tensor, output: Output) -> Tensor:
    """[D] → [D, C]: logits that leave no doubt of these labels."""
    return 30.0 * one_hot(labels, output.labels.shape[1])


def for_rules(run: Run, cost: Cost) -> Cost:
    """The cost with the label held, outside the paper's form: a joint rule is cheapest to keep by changing that."""
    if run.settings.rules_train_label or not run.schema.labels:
        return cost

    def with_label_held(output: Output, batch: Batch) -> Tensor:
        # A penalised head is unsure even of its training documents, so the solver takes its decision.
        labels = output.labels.detach() if batch.label_logits is None else sure(batch.label_logits.argmax(1), output)
        return cost(replace(output, labels=labels), batch)

    return with_label_held
