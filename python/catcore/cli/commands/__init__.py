"""A command is a module: its docstring, `add_arguments(parser)` and `execute(options)`.

`execute` imports the analysis itself, so that `--help` loads no NumPy.
"""

from catcore.cli.commands import (
    adequacy,
    cca,
    compare,
    crossval,
    example,
    heteropecilly,
    mixture,
    profiles,
    run,
    simulate,
    study,
    symtest,
    topotest,
    tree,
)

COMMANDS = {
    "run": run,
    "profiles": profiles,
    "tree": tree,
    "cca": cca,
    "topotest": topotest,
    "symtest": symtest,
    "simulate": simulate,
    "mixture": mixture,
    "heteropecilly": heteropecilly,
    "compare": compare,
    "adequacy": adequacy,
    "crossval": crossval,
    "study": study,
    "example": example,
}
