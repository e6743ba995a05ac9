"""The answers to a subset or a drop whose tree does not get through the queue."""

from ramet.supervisor.delivery.rebuilding import DoesNotMerge
from ramet.supervisor.log import events as e
from ramet.supervisor.log.states import Again
from ramet.supervisor.merge.baseline import Comparison
from ramet.supervisor.merge.refusal import for_failed_check
from ramet.supervisor.text import tail

_EVIDENCE_LINES = 30


def refused_by_check(choice: int, comparison: Comparison) -> e.ChoiceRefused:
    """Return the answer to a choice whose tree fails the check for more than what fails without it."""
    refusal = for_failed_check("the check fails", comparison.result, Again.FIX)
    evidence = tail(refusal.evidence, _EVIDENCE_LINES)
    return e.ChoiceRefused(choice, "check", evidence, failed_tests=refusal.failed_tests)


def refused_by_conflict(choice: int, failure: DoesNotMerge) -> e.ChoiceRefused:
    """Return the answer to a choice whose tree cannot be made."""
    refusal = failure.refusal
    evidence = refusal.evidence if refusal.conflicts else refusal.reason or ""
    return e.ChoiceRefused(choice, "conflict", tail(evidence, _EVIDENCE_LINES), failure.change, refusal.conflicts)
