"""Logic rules as losses (Medina Grespan et al. 2023, equations 10 to 18), and the paper's three ablations.

`logic=product` is the paper's: an implication costs the smaller of its direct and contrapositive forms, and the
`no_code` rule takes the largest code. `lukasiewicz` and `godel` are the alternatives. The solver rounds each cost's
corner at zero, as Huber's loss does, and counts a rule about a whole document once. Outside `paper`, it gives the rules
the label that it has decided on.

Under `light`, rules that name no label weigh 0.1, and `rules_gold` has a λ_E of 0.3.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Literal

import torch
from pydantic import Field
from torch import Tensor

from bench import Batch, Loss, Needs, Output, Relaxation, Rule, Run, Schema, Task

from .multitask import LABEL_DEFAULTS, Cost, LabelOptions, Multitask, for_rules, sure

_WEIGHTS = (0.01, 0.1, 1.0, 5.0, 10.0)
_DEFAULTS = {**LABEL_DEFAULTS, "light": {**LABEL_DEFAULTS["light"], "lambda_no_code": 0.1, "lambda_codes": 0.1}}
"""Summed over every uncoded segment, rules that bring no label would outweigh the gold."""


class RuleOptions(LabelOptions):
    logic: Literal["product", "lukasiewicz", "godel"] = Field("product", description="How rules are relaxed.")
    lambda_no_code: float = Field(1.0, ge=0, description="The weight of the no_code rule.")
    lambda_codes: float = Field(1.0, ge=0, description="The weight of rules among codes.")
    lambda_joint: float = Field(1.0, ge=0, description="The weight of rules that name a label.")


def _weight_of(group: str, rules: Sequence[Rule]) -> str:
    """The name of a group's λ. One with a name of the user's own takes that of the kind that it is."""
    kind = group if group in ("no_code", "codes", "joint") else "joint" if any(r.joint for r in rules) else "codes"
    return f"lambda_{kind}"


class Rules(Multitask):
    """Multi-task learning, then a second stage in which every rule is a loss."""

    name = "rules"
    citation = "Medina Grespan et al. 2023, section 4"
    needs = Needs(codes=True)
    Options = RuleOptions
    defaults = {**_DEFAULTS, "paper": {"lr": 2e-5, "batch_size": 8}}
    search = {**Multitask.search, "lambda_no_code": _WEIGHTS, "lambda_codes": _WEIGHTS, "lambda_joint": _WEIGHTS}

    def why_not(self, task: Task) -> str | None:
        return None if task.schema.rule_groups else "the task has no rules"

    def groups(self, schema: Schema) -> dict[str, list[Rule]]:
        names = self.needs.rule_groups or schema.rule_groups
        return {name: [rule for rule in schema.parsed_rules if rule.group == name] for name in names}

    def unread_options(self, schema: Schema) -> Collection[str]:
        read = {_weight_of(*group) for group in self.groups(schema).items()}
        return {*super().unread_options(schema), *({"lambda_no_code", "lambda_codes", "lambda_joint"} - read)}

    def losses(self, run: Run) -> Sequence[Loss]:
        return [*super().losses(run), *(self.term(run, *group) for group in self.groups(run.schema).items())]

    def term(self, run: Run, group: str, rules: Sequence[Rule]) -> Loss:
        cost = self.reading_labels(
            run, Relaxation(rules, len(run.schema.outputs) - 1, self.options.logic, run.settings.solves)
        )
        return Loss(
            f"rules/{group}", cost, lambda b: b.segments, getattr(self.options, _weight_of(group, rules)), stage=1
        )

    def reading_labels(self, run: Run, cost: Cost) -> Cost:
        """The cost, given the label that the rules read: the predicted one."""
        return for_rules(run, cost)


class GoldRules(Rules):
    """`rules`, which read a document's gold label where it has one."""

    name = "rules_gold"
    citation = "Ours, after Medina Grespan et al. 2023, section 4"
    needs = Needs(codes=True, labels=True, rule_groups=("joint",))
    defaults = {**Rules.defaults, "light": {"lambda_e": 0.3}}
    search = {**Multitask.search, "lambda_joint": _WEIGHTS}

    def reading_labels(self, run: Run, cost: Cost) -> Cost:
        def with_gold(output: Output, batch: Batch) -> Tensor:
            gold, known = sure(batch.labels, output), batch.labelled  # also where a step has guessed the codes
            return cost(replace(output, labels=torch.where(known[:, None], gold, output.labels)), batch)

        return for_rules(run, with_gold)


class NoCodeRule(Rules):
    """Ablation: only the rule that no_code excludes every code."""

    name = "rules_no_code"
    needs = Needs(codes=True, rule_groups=("no_code",))
    defaults = {**_DEFAULTS, "paper": {"lr": 2e-5, "batch_size": 4}}
    search = {**Multitask.search, "lambda_no_code": _WEIGHTS}


class CodeRules(Rules):
    """Ablation: only the rules among codes."""

    name = "rules_codes"
    needs = Needs(codes=True, rule_groups=("codes",))
    defaults = {**_DEFAULTS, "paper": {"lr": 5e-5, "batch_size": 16}}
    search = {**Multitask.search, "lambda_codes": _WEIGHTS}


class JointRules(Rules):
    """Ablation: only the rules between the label and the codes."""

    name = "rules_joint"
    needs = Needs(codes=True, rule_groups=("joint",))
    defaults = {**_DEFAULTS, "paper": {"lr": 5e-5, "batch_size": 4}}
    search = {**Multitask.search, "lambda_joint": _WEIGHTS}


class WrongRule(Rules):
    """Control: `rules`, and a plausible rule that the data contradicts."""

    name = "wrong_rule"
    kind = "control"

    def why_not(self, task: Task) -> str | None:
        return None if task.wrong_rules else "the task declares no wrong rule"

    def losses(self, run: Run) -> Sequence[Loss]:
        parsed = replace(run.schema, rules={"wrong": run.task.wrong_rules}).parsed_rules
        return [*super().losses(run), self.term(run, "wrong", [rule for rule in parsed if rule.group == "wrong"])]
