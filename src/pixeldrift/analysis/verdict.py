"""A verdict: a list of checks, each with a status and a sentence."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, final

from pixeldrift.errors import counted
from pixeldrift.io.calls import Options, flags
from pixeldrift.trials.coding import UNNAMED

Status = Literal["ok", "caution", "failed"]

_HEADLINES = {
    "ok": "The fit passed every check.",
    "caution": "The fit is usable, with cautions.",
    "failed": "The fit FAILED. Do not interpret its parameters.",
}


@final
@dataclass(frozen=True)
class Check:
    """One question about a fit.

    Attributes:
        people: The participants that the answer points out.
        retry: For a caution or a failure, the options of `fit` to change next. None leaves an option out.
        unclear: Whether it is `ok` only because the data cannot settle the question.
    """

    name: str
    status: Status
    text: str
    people: Sequence[str] = ()
    retry: Options = field(default_factory=dict)
    unclear: bool = False

    @property
    def label(self) -> str:
        """Its status, or `unclear`, as the verdict shows it."""
        return "unclear" if self.unclear else self.status


@final
@dataclass(frozen=True)
class Verdict:
    """All of the checks on a fit. Its status is the worst of theirs."""

    checks: Sequence[Check]

    @property
    def status(self) -> Status:
        """`ok`, `caution` or `failed`."""
        return max((check.status for check in self.checks), key=list(_HEADLINES).index)

    @property
    def headline(self) -> str:
        """The status as a sentence."""
        undecided = self.status == "ok" and any(check.unclear for check in self.checks)
        return "The fit raised no caution." if undecided else _HEADLINES[self.status]

    def remedies(self) -> list[tuple[Options, list[str]]]:
        """Each change to try next, with the names of the checks that call for it."""
        raised = [check for check in self.checks if check.status != "ok"]
        distinct = {repr(check.retry): check.retry for check in raised}
        return [(retry, [check.name for check in raised if check.retry == retry]) for retry in distinct.values()]

    def __str__(self) -> str:
        lines = [self.headline]
        for check in self.checks:
            lines.append(f"  {check.label:8}{check.name}: {check.text}")
            dropped = " or ".join(f"--{name}" for name in check.retry)
            how = f"with {options}" if (options := flags(check.retry)) else f"without {dropped}"
            lines += [f"{'':10}Next: fit again {how}"] * bool(check.retry)
        return "\n".join(lines)


def name_people(people: Sequence[str], details: Sequence[str] = (), most: int = 8) -> str:
    names = ["this person" if person == UNNAMED else person for person in people]
    entries = [f"{name} ({detail})" for name, detail in zip(names, details, strict=True)] if details else names
    return ", ".join(entries[:most]) + (f" and {len(entries) - most} more" if len(entries) > most else "")


def graded(
    name: str, failed: bool, doubtful: bool, text: str, people: list[str], retry: Options, unclear: bool = False
) -> Check:
    """`unclear` is for a miss that would matter, but that sampling error could explain."""
    if failed or doubtful:
        return Check(name, "failed" if failed else "caution", f"No: {text}.", people, retry)
    if people:
        return Check(name, "caution", f"Not for everyone: {text}.", people, retry)
    return Check(name, "ok", f"{'Too few trials to tell' if unclear else 'Yes'}: {text}.", unclear=bool(unclear))


def check_cohort(statuses: Mapping[str, Status], failures: Mapping[str, str]) -> list[Check]:
    """Sums up a cohort, from each fitted person's status and why each of the others has no fit.

    Pooling is the remedy for both, since it steadies the people whose own trials say little.
    """
    pooled = {"pooling": None}
    name, missing = "Everyone is fitted", list(failures)
    checks = [Check(name, "ok", f"Yes: {counted(len(statuses), 'person', 'people')}.")]
    if failures:
        checks = [
            Check(name, "caution", f"No: {name_people(missing, list(failures.values()), most=3)}.", missing, pooled)
        ]
    failed, doubtful = ([person for person in statuses if statuses[person] == kind] for kind in ("failed", "caution"))
    groups = [("failed", failed), ("has cautions", doubtful)]
    text = "; ".join(f"the fit {verb} for {name_people(people)}" for verb, people in groups if people)
    text = f"{text}. Their own reports say why" if text else "every check on every person"
    return [*checks, graded("Each fit passes", len(failed) > len(statuses) / 2, False, text, failed + doubtful, pooled)]
