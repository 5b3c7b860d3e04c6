"""Whether a program's failure looks like a mistake in the set-up, or like that of one point.

Only its words can tell. In doubt the point is blamed, since the search then goes on.
"""

import re

from psokit_problems.output import NoValue
from psokit_problems.program import CommandError, CommandSetupError

# What shells, interpreters and parsers say of an input that can never work.
_MISTAKE = re.compile(
    r"command not found|can't open file|error while loading shared|^usage:|syntax ?error"
    r"|error on line|(?:unknown|unrecognized|invalid) (?:option|argument)s?\b"
    r"|^(?:Name|Import|ModuleNotFound|Indentation)Error",
    re.IGNORECASE | re.MULTILINE,
)
# What simulators say when they give up, often with a status of 0. `error = 0.1` is a result.
_COMPLAINT = re.compile(
    r"\berror\b(?!\s*[=:]\s*[-+.\d])|fail|fatal|abort|crash|diverg|singular|unstable|infeasible"
    r"|(?:not?|n't|non)[ -]?converg|no solution|too small",
    re.IGNORECASE,
)


def kind_of(error: CommandError, printed: str) -> type[CommandError]:
    if isinstance(error, CommandSetupError) or _MISTAKE.search(printed):
        return CommandSetupError
    ended_well = isinstance(error, NoValue) and not (error.has_failed or _COMPLAINT.search(printed))
    return CommandSetupError if ended_well else CommandError
