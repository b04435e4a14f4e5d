"""The `dueling` command. It only gathers the two packages' subcommands."""

import io
import logging
import os
import signal
import sys
from collections.abc import Sequence

import tyro

from analysis.commands import comparing, pictures, studies
from repro.commands import importing, training
from repro.commands.flags import refuse_repeats, with_plugin_flag
from repro.system.errors import UserError
from repro.system.signals import stop_signals

COMMANDS = {
    name: with_plugin_flag(command)
    for group in (training, importing, pictures, comparing, studies)
    for name, command in group.COMMANDS.items()
}


def main(arguments: Sequence[str] | None = None) -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("repro").setLevel(logging.INFO)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe on Windows cannot take γ, or every path
        sys.stdout.reconfigure(errors="backslashreplace")
    # Leave by an exception, so that half-written files are cleared away.
    for number in set(stop_signals()) - {signal.SIGINT}:
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    try:
        refuse_repeats(arguments)
        tyro.extras.subcommand_cli_from_dict(
            COMMANDS,
            prog="dueling",
            description="Train Dueling DQN on Atari, see what it looks at, and compare it.",
            args=arguments or ["--help"],
            config=(tyro.conf.DisallowNone,),
        )
        sys.stdout.flush()
    except BrokenPipeError:  # a reader such as `head` has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes at exit
        sys.exit(1)
    except (UserError, OSError) as error:
        sys.exit(f"dueling: {error}")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)


if __name__ == "__main__":
    main()
