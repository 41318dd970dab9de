"""Lets Ctrl-C end the `lrl` command in one line while the package is still being imported.

Both `lrl` and `python -m lrl_agents` import all of it before any line of the command runs, so this
is the package's first import. In any other program it does nothing.
"""

import os
import signal
import sys

INTERRUPTED = 128 + signal.SIGINT


def _is_the_command() -> bool:
    if sys.argv[:1] == ["-m"]:  # So it reads until Python has found the module.
        return sys.orig_argv[-len(sys.argv)] in ("lrl_agents", "-mlrl_agents")
    return any(os.path.basename(program) in ("lrl", "lrl.exe") for program in sys.argv[:1])


def _quit(number: int, frame: object) -> None:
    """An exception would not do: extension modules turn it into errors of their own."""
    os.write(2, b"Interrupted.\n")
    os._exit(INTERRUPTED)


def finish() -> None:
    """From now on there may be work to save, so Ctrl-C raises `KeyboardInterrupt` again."""
    if signal.getsignal(signal.SIGINT) is _quit:
        signal.signal(signal.SIGINT, signal.default_int_handler)


if _is_the_command() and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
    signal.signal(signal.SIGINT, _quit)
