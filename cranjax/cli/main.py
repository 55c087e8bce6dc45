"""The entry point. Flags are checked before JAX is imported, so help and mistakes are instant."""

import importlib
import os
import sys
from collections.abc import Sequence

from cranjax.cli import flags, runtime
from cranjax.core.options import choose
from cranjax.errors import InputError

HELP = {"help", "--help", "-h", "--helpfull", "--helpshort"}


def main() -> None:
    runtime.take_process()
    sys.exit(run(sys.argv[1:]))


def run(words: Sequence[str]) -> int:
    """Runs one command line, and returns its exit status."""
    try:
        if not words or words[0] in HELP:
            print(
                flags.manual(words[1])
                if words[1:] and words[1] in flags.COMMANDS
                else flags.overview()
            )
        elif words[0] == "--version":
            print("cranjax", importlib.import_module("cranjax").__version__)
        elif (HELP - {"help"}) & set(words):
            print(flags.manual(choose("command", words[0], flags.COMMANDS)))
        else:
            name = choose("command", words[0], flags.COMMANDS)
            arguments = flags.parse(name, words[1:])
            getattr(importlib.import_module("cranjax.cli.commands"), name)(arguments)
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (InputError, OSError) as error:
        print(f"cranjax: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt as stop:
        print(f"cranjax: {str(stop) or 'interrupted'}", file=sys.stderr)
        return 130
    return 0
