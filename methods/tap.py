"""Task-adaptive pre-training (Yang et al. 2021, section 2.1; Gururangan et al. 2020).

Our choices: it reads at most 50,000 tokens outside `paper`, and keeps the encoder's pretrained head. An encoder with
none, such as MiniLM, trains a new head alone first.

A gain need not come from the task's text. MiniLM's last layer was trained for sentence similarity, and any
masked-language-model training moves it away from that, which helps a model that reads only that layer.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle, islice

from pydantic import Field

from bench import Encoder, Method, MethodSettings, Needs, Run, Segment


class TaskAdaptivePretraining(Method):
    """Continues masked-language-model training on the training text and the unlabelled pool."""

    name = "tap"
    citation = "Yang et al. 2021, section 2.1"
    needs = Needs(optional_pools=("unlabelled",), settings=("text", "encoder"))
    defaults = {"light": {"tap_tokens": 50_000}, "finetune": {"tap_tokens": 50_000}}
    search = {"tap_lr": (2e-5, 5e-5, 1e-4)}

    class Options(MethodSettings):
        tap_rate: float = Field(0.15, gt=0, lt=1, description="Share of tokens to predict.")
        tap_lr: float = Field(5e-5, gt=0, description="The learning rate of adaptation.")
        tap_epochs: int = Field(3, ge=1, description="Most epochs; it stops once the held-out loss does not fall.")
        tap_batch_size: int = Field(16, ge=1, description="Segments a step.")
        tap_tokens: int = Field(0, ge=0, description="Most tokens trained on, over all epochs; 0 is no limit.")

    def text(self, run: Run) -> Sequence[Segment]:
        return [
            segment for document in (*run.train, *run.uncoded, *run.pool("unlabelled")) for segment in document.segments
        ]

    def adapt(self, run: Run, encoder: Encoder) -> Encoder:
        return run.masked_language_model(
            encoder,
            self.text(run),
            rate=self.options.tap_rate,
            lr=self.options.tap_lr,
            epochs=self.options.tap_epochs,
            batch_size=self.options.tap_batch_size,
            tokens=self.options.tap_tokens,
        )


class PlaceboAdaptation(TaskAdaptivePretraining):
    """Control: `tap` on as much off-topic text, cut to the same lengths so that it takes as many steps."""

    name = "tap_placebo"
    kind = "control"
    citation = ""
    needs = replace(TaskAdaptivePretraining.needs, pools=("offtopic",))

    def text(self, run: Run) -> Sequence[Segment]:
        pool = run.random("placebo").sample(run.pool("offtopic"), len(run.pool("offtopic")))
        words = [word for document in pool for segment in document.segments for word in segment.text.split()]
        lengths = {(segment.role, segment.text): len(segment.text.split()) for segment in super().text(run)}
        run.notes["uses of each text in offtopic"] = sum(lengths.values()) / len(words)
        dealt = cycle(words)
        return [Segment(" ".join(islice(dealt, length)), role) for (role, _), length in lengths.items()]
