"""Exit statuses."""

DONE = 0
FAILED = 1
BAD_INPUT = 2
NOT_CONVERGED = 3
RESUME = 75
INTERRUPTED = 130

HELP = (
    f"Exit status: {DONE} done; {BAD_INPUT} bad input; {NOT_CONVERGED} finished, but not "
    f"converged by --max-sweeps; {RESUME} stopped with a checkpoint, so run it again."
)
