"""The command line. It parses, calls the API and shows the result, and imports little to start."""

import argparse
import atexit
import gc
import io
import os
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from catcore import __version__
from catcore.cli import status
from catcore.cli.commands import COMMANDS
from catcore.errors import InputError, NumericalError, Stopped


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see `{self.prog} --help`)")


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs one command and gives its exit status."""
    # NumPy only does small jobs here, and a BLAS thread for each core slows the start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Python would search all its objects for garbage on the way out.
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    previous = signal.signal(signal.SIGTERM, _stop)
    try:
        options = _parser().parse_args(arguments)
        code = _dry_run(options) if vars(options).pop("dry_run", False) else _execute(options)
        sys.stdout.flush()
        return code
    except InputError as error:
        return _fail(f"error: {error}", status.BAD_INPUT)
    except Stopped as stop:
        return _fail(f"{stop}; run the same command to resume", status.RESUME)
    except KeyboardInterrupt:
        return _fail("interrupted; run the same command to resume", status.INTERRUPTED)
    except BrokenPipeError:
        # The reader has gone, as `head` does. Python would complain again on its last flush.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return status.FAILED
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}" if error.filename else error
        return _fail(f"error: {cause}", status.FAILED)
    except NumericalError as error:
        return _fail(f"error: {error}", status.FAILED)
    except MemoryError:
        return _fail("error: out of memory", status.FAILED)
    finally:
        signal.signal(signal.SIGTERM, previous)


def _execute(options: argparse.Namespace) -> int:
    return int(options.execute(options))


def _dry_run(options: argparse.Namespace) -> int:
    from catcore.cli.estimates import show_estimate
    from catcore.storage import estimate

    show_estimate(estimate(_execute, options))
    return status.DONE


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="catcore",
        description="Protein phylogenies free of long-branch attraction.",
        epilog=status.HELP,
    )
    parser.add_argument("--version", action="version", version=f"catcore {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, module in COMMANDS.items():
        command = commands.add_parser(
            name,
            help=module.__doc__,
            description=module.__doc__,
            epilog=status.HELP,
            # A short form would change its meaning, in users' scripts, when an option is added.
            allow_abbrev=False,
        )
        module.add_arguments(command)
        command.set_defaults(execute=module.execute)
    return parser


def _stop(_number: int, _frame: object) -> NoReturn:
    """Serves until an analysis opens its folder and takes the signal over."""
    raise Stopped("stopped by SIGTERM")


def _fail(message: str, code: int) -> int:
    print("catcore:", " ".join(message.splitlines()), file=sys.stderr)
    return code
