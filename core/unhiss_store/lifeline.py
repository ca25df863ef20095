"""Ending a child process when the one that supervises it has gone, even by kill -9."""

import os
import signal
import sys
import threading


def stop_with_parent() -> None:
    """The supervisor holds the other end of standard input, and never writes to it."""

    def watch() -> None:
        os.read(sys.stdin.fileno(), 1)
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=watch, daemon=True).start()
