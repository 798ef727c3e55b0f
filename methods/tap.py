"""Task-adaptive pre-training (Yang et al. 2021, section 2.1; Gururangan et al. 2020)."""

from pydantic import Field

from bench import Encoder, Method, MethodSettings, Needs, Run


class TaskAdaptivePretraining(Method):
    """Continues masked-language-model training on the training text and the unlabelled pool."""

    name = "tap"
    citation = "Yang et al. 2021, section 2.1"
    needs = Needs(optional_pools=("unlabelled",))
    defaults = {"light": {"tap_tokens": 50_000}}
    search = {"tap_lr": (2e-5, 5e-5, 1e-4)}

    class Options(MethodSettings):
        tap_rate: float = Field(0.15, gt=0, lt=1, description="Share of tokens to predict.")
        tap_lr: float = Field(5e-5, gt=0, description="The learning rate of adaptation.")
        tap_epochs: int = Field(3, ge=1, description="Most epochs; it stops once the held-out loss does not fall.")
        tap_batch_size: int = Field(16, ge=1, description="Segments a step.")
        tap_tokens: int = Field(0, ge=0, description="Most tokens trained on, over all epochs; 0 is no limit.")

    def adapt(self, run: Run, encoder: Encoder) -> Encoder:
        documents = (*run.train, *run.uncoded, *run.pool("unlabelled"))
        return run.masked_language_model(
            encoder,
            [segment for document in documents for segment in document.segments],
            rate=self.options.tap_rate,
            lr=self.options.tap_lr,
            epochs=self.options.tap_epochs,
            batch_size=self.options.tap_batch_size,
            tokens=self.options.tap_tokens,
        )
