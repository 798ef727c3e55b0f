"""The engine's settings."""

from collections.abc import Collection, Mapping
from typing import Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from bench.exceptions import InputError

Value = bool | int | float | str
Values = Mapping[str, Value]
STRATIFIED = "stratified"
"""The selection in proportion to the true labels, which no user knows."""


class MethodSettings(BaseModel):
    """The base of a method's own settings: pydantic fields, each with a default and a description."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)


class TextSettings(MethodSettings):
    """How text is prepared."""

    passage_words: int = Field(128, ge=1, description="Most words packed into a passage (tasks without codes).")
    cleaning: Literal["none", "code", "paper"] = Field(
        "none", description="code: lowercase, keep only .,?! of punctuation. paper: also drop those and stop words."
    )
    apostrophes: bool = Field(True, description="Keep apostrophes.")


class EncoderSettings(MethodSettings):
    """How a segment becomes a vector."""

    encoder: str = Field(
        "bert-base-uncased", min_length=1, description="A Hugging Face NAME or NAME@REVISION, or a folder."
    )
    pooling: Literal["cls", "mean", "max", "last", "last_four", "all_layers"] = Field(
        "cls", description="How tokens become a segment's vector. The last two join the means of several layers."
    )
    prefix: str = Field(
        "", description="A prompt before each text, as in `query:` for e5. Empty is the encoder's own default prompt."
    )
    max_tokens: int = Field(128, ge=8, description="Word pieces that the encoder reads at once.")
    long_segments: Literal["cut", "windows"] = Field(
        "cut", description="Cut a segment at max_tokens, or read it all in windows of that size and average them."
    )
    precision: Literal["auto", "fp32", "bf16", "int8"] = Field(
        "auto", description="auto is bf16 where the GPU or CPU has it natively. int8 is for a frozen encoder."
    )
    token_budget: int = Field(0, ge=0, description="Tokens a micro-batch; 0 chooses by the device's memory.")
    weigh_layers: bool = Field(
        False, description="Weigh the last frozen layer against all of them, by marginal likelihood on the gold."
    )


class SupervisionSettings(MethodSettings):
    """What a run does with its gold and votes."""

    calibration: Literal["none", "temperature", "full"] = Field(
        "none", description="Fitted on validation. temperature changes no decision; full adds offsets and thresholds."
    )
    calibration_folds: int = Field(
        0,
        ge=0,
        le=20,
        description="From 2, calibrate on held-out predictions of the training gold too, in so many folds.",
    )
    validate_teachers: bool = Field(
        True, description="Without folds, validation calibrates a teacher. Otherwise held-out training gold does."
    )
    label_noise: float = Field(0.0, ge=0, le=1, description="Share of E's training labels changed at random.")
    select: str = Field(
        STRATIFIED, min_length=1, description="Which documents --gold buys: stratified, random, cover or uncertain."
    )
    labellers: str = Field("", description="Use only these labellers, joined by +, as in gpt+qwen. Empty is all.")
    refit: bool = Field(
        False, description="Once validation has chosen the epoch and thresholds, train on its gold too."
    )


class NetworkSettings(MethodSettings):
    """The default learner, and how it is trained."""

    fine_tune: bool = Field(True, description="Train the encoder; otherwise its features are cached.")

    max_passages: int = Field(100, ge=0, description="Passages sampled from a longer document (no codes); 0 is all.")

    standardise: bool = Field(
        False, description="Standardise the vectors that enter the shared layer or, with none, the label head."
    )
    shared_width: int = Field(0, ge=0, le=8192, description="The width of a layer that both heads share; 0 is none.")
    context: bool = Field(False, description="Give a frozen model the turns before and after each segment too.")
    context_layers: int = Field(0, ge=0, le=48, description="Transformer layers over a document's segments.")
    context_width: int = Field(0, ge=0, description="Their width; 0 keeps the segment vector's.")
    context_heads: int = Field(8, ge=1, description="Their attention heads.")
    context_feed_forward: int = Field(2048, ge=1, description="Their feed-forward width.")
    context_dropout: float = Field(0.1, ge=0, lt=1, description="Dropout inside them.")
    dropout: float = Field(
        0.0, ge=0, lt=1, description="Dropout on the input of the context layers, or else of the heads."
    )

    solver: Literal["adam", "lbfgs"] = Field(
        "adam", description="lbfgs solves a frozen, penalised model with fixed losses. Any other takes Adam's steps."
    )
    solver_tolerance: float = Field(
        1e-5, gt=0, lt=1, description="lbfgs ends once an iteration gains less than this share of the objective."
    )
    solver_iterations: int = Field(500, ge=1, description="Most iterations of lbfgs in a stage.")

    lr: float = Field(2e-5, gt=0, description="AdamW's learning rate.")
    encoder_lr: float = Field(0.0, ge=0, description="The learning rate of a fine-tuned encoder; 0 is lr.")
    train_embeddings: bool = Field(True, description="Fine-tune the encoder's embeddings too.")
    trained_layers: int = Field(
        0, ge=0, description="Fine-tune only this many top layers, and no embeddings; 0 is all."
    )
    lr_warmup: float = Field(0.0, ge=0, lt=1, description="Share of the steps over which the learning rates rise.")
    lr_decay: bool = Field(False, description="After that, lower the learning rates linearly to zero.")
    weight_decay: float = Field(0.0, ge=0, description="AdamW's weight decay; 0 is plain Adam.")
    l2_penalty: float = Field(
        0.0, ge=0, description="An L2 penalty above the encoder, in place of weight decay. It fades as the data grows."
    )
    batch_size: int = Field(32, ge=1, description="Documents a step, over all devices.")
    uncoded_batch_size: int = Field(0, ge=0, description="Documents a step of E; 0 is batch_size.")
    mixed_steps: bool = Field(False, description="Every step has documents of both U and E, so E adds no steps.")
    weak_batches: bool = Field(False, description="Batch the documents with soft targets apart from the gold, with E.")
    uncoded_epochs: int = Field(
        1, ge=1, description="With mixed steps, E's batches grow until this many epochs meet all of E."
    )
    step_segments: int = Field(
        0, ge=0, description="With mixed steps, batches shrink to about this many coded segments; 0 never."
    )
    step_tokens: int = Field(
        0, ge=0, description="With mixed steps and min_epoch_steps, batches grow to about this many tokens; 0 never."
    )
    min_epoch_steps: int = Field(0, ge=0, description="Fewest steps in an epoch; a small training set is repeated.")
    epochs: int = Field(20, ge=1, description="Most epochs, over both stages.")
    first_stage: float = Field(0.5, ge=0, lt=1, description="Share of the epochs before second-stage losses start.")
    patience: int = Field(0, ge=0, description="Epochs without a better validation score that end a stage; 0 is never.")
    earliest_epoch: float = Field(0.0, ge=0, le=1, description="Share of the epochs before validation may choose one.")
    labels_of_u: bool = Field(False, description="Train the label head on U's labels as well as on E's.")
    rules_train_label: bool = Field(True, description="Let a rule that names the label change it, as in the paper.")
    class_weights: bool = Field(False, description="Reweight the label and code losses for imbalance.")

    compile: Literal["auto", "on", "off"] = Field("auto", description="Compile a fine-tuned encoder's layers.")

    @model_validator(mode="after")
    def _context_is_frozen(self) -> Self:
        if self.context and self.fine_tune:
            raise ValueError("context needs a frozen encoder; with a trained one, set context_layers")
        return self

    @property
    def solves(self) -> bool:
        """Whether the solver takes the place of minibatches. In `Run.settings`, that allows for the losses too."""
        is_linear = not (self.fine_tune or self.context_layers or self.dropout)
        return self.solver == "lbfgs" and is_linear and self.l2_penalty > 0


class Settings(NetworkSettings, SupervisionSettings, TextSettings, EncoderSettings):
    """The engine's settings, of all its parts. The defaults are those of Yang et al.; the profiles change them."""


PARTS: Mapping[str, type[MethodSettings]] = {
    "text": TextSettings,
    "encoder": EncoderSettings,
    "network": NetworkSettings,
}
"""The parts of the engine that a method may or may not read, by the names that `Needs.settings` has."""
DEFAULTS: Values = {name: field.default for name, field in Settings.model_fields.items()}
SHARED = "shared"
"""The engine as a part, in `shared.NAME`."""
_OF_THE_OPTIMISER = ("lr", "encoder_lr", "lr_warmup", "lr_decay", "weight_decay")
_OF_THE_EPOCHS = ("epochs", "earliest_epoch", "patience", "first_stage", "min_epoch_steps", "uncoded_epochs")
_OF_THE_BATCHES = ("batch_size", "uncoded_batch_size", "mixed_steps", "weak_batches", "step_segments", "step_tokens")
OF_STEPS = {*_OF_THE_OPTIMISER, *_OF_THE_EPOCHS, *_OF_THE_BATCHES}
"""The settings that only minibatches read."""
_OF_MACHINE = ("token_budget", "compile")


def of_part(part: str, values: Values, taken: Collection[str] = ()) -> dict[str, Value]:
    """The values that one part gets: each plain name that another has not `taken`, and over those each `PART.NAME`."""
    plain = {name: value for name, value in values.items() if "." not in name and name not in taken}
    return plain | {name.partition(".")[2]: value for name, value in values.items() if name.startswith(f"{part}.")}


def of_engine(values: Values, settings: Values) -> dict[str, Value]:
    """The engine's among a run's `values`. Its `settings` have `shared.NAME` where a method has NAME."""
    return of_part(SHARED, values, [name for name in values if f"{SHARED}.{name}" in settings])


def of_experiment(values: Values) -> dict[str, Value]:
    """The settings without those that only fit a run to its machine."""
    return {name: value for name, value in values.items() if name.rpartition(".")[2] not in _OF_MACHINE}


def distinctive(values: Values) -> dict[str, Value]:
    """The settings of the experiment, without those of the engine that are at their defaults.

    A new setting's default is how the engine behaved before it, so this is the same for a run of an older release.
    """
    return {
        name: value
        for name, value in of_experiment(values).items()
        if value != DEFAULTS.get(name.removeprefix(f"{SHARED}."))
    }


Model = TypeVar("Model", bound=MethodSettings)


def pick(model: type[Model], values: Values) -> Model:
    """Fills `model` from those of `values` that are its fields."""
    fields = model.model_fields  # a slow property
    try:
        return model(**{name: value for name, value in values.items() if name in fields})
    except ValidationError as error:
        first = error.errors()[0]
        where = f" {first['loc'][0]}={first['input']}" if first["loc"] else ""
        raise InputError(f"Bad setting{where}: {first['msg']}. `bench list` describes every setting.") from None
