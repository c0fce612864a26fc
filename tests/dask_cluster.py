"""A real Dask scheduler and worker processes on loopback. Each worker has a home, and so caches, of its own."""

import os
import socket
import subprocess
import sys
from pathlib import Path

_DASK = str(Path(sys.executable).with_name("dask"))
_SETTINGS = {"DASK_DISTRIBUTED__SCHEDULER__HTTP__ROUTES": "[]", "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False"}


class DaskCluster:
    def __init__(self, folder, workers, threads=1):
        self.folder = Path(folder)
        self.processes = {}
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        self.address = f"tcp://127.0.0.1:{port}"
        self._start("scheduler", ["scheduler", "--port", str(port), "--no-dashboard"], {})
        try:
            from distributed import Client

            for number in range(workers):
                self._start_worker(f"w{number}", threads, {})
            self.client = Client(self.address, timeout=60, set_as_default=False)
            self.client.wait_for_workers(workers, timeout=60)
        except BaseException:
            self._kill_all()
            raise

    def add(self, name, threads=1, **environment):
        count = len(self.client.nthreads())
        self._start_worker(name, threads, environment)
        self.client.wait_for_workers(count + 1, timeout=60)

    def kill(self, name):
        process = self.processes.pop(name)
        process.kill()
        process.wait()

    def logs(self):
        return "".join(path.read_text() for path in self.folder.glob("*.log"))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        from logscan.engine.cluster import connection

        for client in (self.client, connection._clients.pop((os.getpid(), self.address), None)):
            if client:
                client.close()
        self._kill_all()

    def _kill_all(self):
        for name in list(self.processes):
            self.kill(name)

    def _start_worker(self, name, threads, environment):
        options = ["--name", name, "--nthreads", str(threads), "--no-nanny", "--no-dashboard", "--memory-limit", "0"]
        self._start(name, ["worker", self.address, *options, "--local-directory", str(self.folder)], environment)

    def _start(self, name, arguments, environment):
        environment = {**os.environ, **_SETTINGS, "LOGSCAN_HOME": str(self.folder / name), **environment}
        command = [_DASK, *arguments, "--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"]
        with (self.folder / f"{name}.log").open("a") as log:
            self.processes[name] = subprocess.Popen(command, env=environment, stdout=log, stderr=log, cwd=self.folder)
