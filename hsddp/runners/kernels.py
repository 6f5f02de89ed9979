"""Kernels of this very Python environment, which can be lent out again and all stopped at once."""

import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import zmq
from jupyter_client.asynchronous.client import AsyncKernelClient
from jupyter_client.manager import KernelManager

# Entering catch_warnings makes Python forget which warnings it has shown already.
_AS_NEW = "import os, warnings\nos.chdir({!r})\nwith warnings.catch_warnings():\n    get_ipython().reset()"
# The libraries that the first run imported stay for good, so the garbage collector need not search them again.
_SETTLE = "\n__import__('gc').freeze()"


class _Client(AsyncKernelClient):
    """Papermill connects afresh for each notebook, which takes a fifth of a second. This connects once."""

    ready = False

    def start_channels(self, *channels: bool, **named: bool) -> None:
        if not self.ready:
            super().start_channels(hb=False)

    async def wait_for_ready(self, timeout: float | None = None) -> None:
        if not self.ready:
            await super().wait_for_ready(timeout)
            self.ready = True


class Kernel(KernelManager):
    def __init__(self, folder: Path) -> None:
        super().__init__(kernel_name="hsddp", client_factory=_Client)
        self.kernel_spec.argv[0] = sys.executable  # type: ignore[union-attr]
        self.sockets = tempfile.TemporaryDirectory(prefix="hsddp", ignore_cleanup_errors=True)
        # Kernels that start together race for TCP ports. Sockets in a folder cannot collide, but need a short path.
        if zmq.has("ipc") and len(self.sockets.name.encode()) < 90:
            self.transport, self.ip = "ipc", str(Path(self.sockets.name, "k"))
        self.start_kernel(cwd=str(folder), extra_arguments=["--HistoryManager.hist_file=:memory:"])
        self.connection: Any = super().client()
        self.settle = _SETTLE

    def client(self, **options: Any) -> Any:
        return self.connection

    def clear(self, folder: Path) -> None:
        """Forget every variable, count cells from 1 again, and work in `folder`. Requests run in order."""
        self.connection.execute(_AS_NEW.format(str(folder)) + self.settle, silent=True)
        self.settle = ""

    def close(self) -> None:
        self.connection.stop_channels()
        if self.has_kernel:
            self.shutdown_kernel(now=True)
        self.sockets.cleanup()


class Kernels:
    def __init__(self) -> None:
        self.idle: list[Kernel] = []
        self.busy: set[Kernel] = set()
        self.lock, self.stopped = threading.Lock(), False

    @contextmanager
    def lend(self, folder: Path, shared: bool) -> Iterator[Kernel]:
        """A kernel that works in `folder`. One that is `shared` serves again, unless the block fails."""
        with self.lock:  # or a kernel could start just after all were stopped
            if self.stopped:
                raise RuntimeError("stopped")
            used = shared and bool(self.idle)
            kernel = self.idle.pop() if used else Kernel(folder)
            self.busy.add(kernel)
        try:
            if used:
                kernel.clear(folder)
            yield kernel
        except BaseException:
            shared = False
            raise
        finally:
            with self.lock:
                self.busy.remove(kernel)
                if shared and not self.stopped:
                    self.idle.append(kernel)
                else:
                    kernel.close()

    def stop(self) -> None:
        """Kernels do not see Ctrl-C. A busy one is killed, and the thread that borrowed it then closes it."""
        with self.lock:
            self.stopped = True
            for kernel in self.busy:
                with suppress(AttributeError):  # it has died already
                    kernel.provisioner.process.kill()  # type: ignore[union-attr]
            while self.idle:
                self.idle.pop().close()
