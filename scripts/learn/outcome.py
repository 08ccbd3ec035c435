"""What a client ended up with for one server, and the reaction that this amounts to."""

from dataclasses import dataclass, field
from typing import Any

from mutant import Mutant

ACCEPTS, FALLS_BACK, FAILS_CALL = "accepts", "falls-back", "fails-call"
DROPS_ITEM, LOSES_TOOLS, STOPS = "drops-item", "loses-tools", "stops"


@dataclass
class Outcome:
    says_connected: bool = False
    # Names and descriptions, as the model is offered them if the client has a model.
    tools: list[tuple[str, str]] = field(default_factory=list)
    call_worked: bool = False
    complaint: str = ""
    # The result of the call, as the model is sent it.
    received: Any = None


def reaction_of(outcome: Outcome, mutant: Mutant) -> str:
    if not outcome.tools:
        return LOSES_TOOLS if outcome.says_connected or mutant.was_asked_for_a_list else STOPS
    if len(outcome.tools) == 1:
        return DROPS_ITEM
    if mutant.case.calls and not outcome.call_worked:
        return FAILS_CALL
    return FALLS_BACK if mutant.fell_back else ACCEPTS
