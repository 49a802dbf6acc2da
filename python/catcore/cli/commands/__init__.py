"""A command is a module: its docstring, `add_arguments(parser)` and `execute(options)`.

`execute` imports the analysis itself, so that `--help` loads no NumPy.
"""

from catcore.cli.commands import (
    cca,
    example,
    heteropecilly,
    mixture,
    profiles,
    run,
    simulate,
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
    "example": example,
}
