"""Ending a process at once when the one that started it has gone, even by kill -9."""

import os
import signal
import threading


def stop_with_parent(pipe: int = 0) -> None:
    """The parent alone holds the other end of the pipe, by default standard input, and never writes to it."""

    def watch() -> None:
        os.read(pipe, 1)
        # Nothing is lost, and a gentle stop would keep the port from the next start. A group's leader takes its own.
        os.kill(0 if os.getpgrp() == os.getpid() else os.getpid(), signal.SIGKILL)

    threading.Thread(target=watch, daemon=True).start()
