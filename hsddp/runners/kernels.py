"""Kernels of this very Python environment, which can be lent out again and all stopped at once."""

import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import zmq
from jupyter_client.manager import KernelManager

# Entering catch_warnings makes Python forget which warnings it has shown already.
_AS_NEW = "import os, warnings\nos.chdir({!r})\nwith warnings.catch_warnings():\n    get_ipython().reset()"


class Kernel(KernelManager):
    def __init__(self) -> None:
        super().__init__(kernel_name="hsddp", client_class="jupyter_client.asynchronous.AsyncKernelClient")
        self.kernel_spec.argv[0] = sys.executable  # type: ignore[union-attr]
        self.clients: list[Any] = []
        self.sockets = tempfile.TemporaryDirectory(prefix="hsddp", ignore_cleanup_errors=True)
        # Kernels that start together race for TCP ports. Sockets in a folder cannot collide, but need a short path.
        if zmq.has("ipc") and len(self.sockets.name.encode()) < 90:
            self.transport, self.ip = "ipc", str(Path(self.sockets.name, "k"))

    def client(self, **options: Any) -> Any:
        """Papermill leaves open the client of a kernel that it was handed, so each is noted."""
        self.clients.append(super().client(**options))
        return self.clients[-1]

    def clear(self, folder: Path) -> None:
        """Forget every variable, count cells from 1 again, and work in `folder`."""
        client = self.blocking_client()
        self.clients.append(client)
        client.start_channels(iopub=False, stdin=False, hb=False, control=False)
        reply = client.execute(_AS_NEW.format(str(folder)), silent=True, reply=True, timeout=60)
        if reply["content"]["status"] != "ok":
            raise RuntimeError(f"the kernel could not be cleared: {reply['content'].get('evalue')}")

    def hang_up(self) -> None:
        while self.clients:
            self.clients.pop().stop_channels()

    def close(self) -> None:
        self.hang_up()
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
            kernel = self.idle.pop() if shared and self.idle else Kernel()
            used = kernel.has_kernel
            if not used:
                kernel.start_kernel(cwd=str(folder), extra_arguments=["--HistoryManager.hist_file=:memory:"])
            self.busy.add(kernel)
        try:
            if used:
                kernel.clear(folder)
            yield kernel
        except BaseException:
            shared = False
            raise
        finally:
            kernel.hang_up()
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
