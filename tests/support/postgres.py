"""A real PostgreSQL server of the test's own.

It listens on a Unix socket alone, which reaches into network namespaces too.
"""

import itertools
import os
import pwd
import shutil
import signal
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import psycopg

from driftline.storage.store import Store

_LIMIT_S = 120
_SETTINGS = ("listen_addresses=", "fsync=off", "shared_buffers=16MB", "autovacuum=off")


class Postgres:
    """Use as a context manager."""

    def __enter__(self):
        # Not under pytest's folder, whose path is too long for a socket and closed to other users.
        self._folder = Path(tempfile.mkdtemp(prefix="driftline-pg-", dir=_in_memory()))
        self._numbers = itertools.count()
        self._server = self._template = None
        self._prefix, self._user = self._unprivileged()
        options = ["-U", "driftline", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"]
        try:
            assert self._run("initdb", *options).wait() == 0, self._log()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self._folder)

    def database(self, *, migrated=False):
        """The URL of a new database. A migrated one is quicker to open than an empty one."""
        if migrated and self._template is None:
            self._template = self._create("template0")
            Store.open(self._folder / "template", self._url(self._template)).close()
        return self._url(self._create(self._template if migrated else "template0"))

    def drop(self, url):
        name = psycopg.conninfo.conninfo_to_dict(url)["dbname"]
        self._execute(f"DROP DATABASE {name} WITH (FORCE)")

    def start(self):
        settings = [part for setting in _SETTINGS for part in ("-c", setting)]
        self._server = self._run("postgres", "-k", self._folder, *settings)
        give_up = time.monotonic() + _LIMIT_S
        while True:
            with suppress(psycopg.OperationalError):
                return self._execute("SELECT 1")
            assert self._server.poll() is None and time.monotonic() < give_up, self._log()
            time.sleep(0.02)

    def stop(self):
        """Cuts every connection."""
        if self._server and self._server.poll() is None:
            self._server.send_signal(signal.SIGINT)
            self._server.wait(_LIMIT_S)

    @contextmanager
    def stopped(self):
        self.stop()
        try:
            yield
        finally:
            self.start()

    @contextmanager
    def frozen(self):
        """Connections stay open and nothing answers, as when its machine hangs."""
        self._server.suspend()
        processes = [self._server, *self._server.children()]
        try:
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    process.suspend()
            yield
        finally:
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    process.resume()

    def _unprivileged(self):
        """PostgreSQL refuses to run as root."""
        if os.getuid() != 0:
            return [], {}
        nobody = pwd.getpwnam("nobody")
        try:
            os.chown(self._folder, nobody.pw_uid, os.getgid())
            self._folder.chmod(0o710)  # For clients in a user namespace, where root is not special.
        except OSError:  # The root of a user namespace, which has no other user.
            return ["unshare", "--map-user=1", "--map-group=1"], {}
        return [], {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}

    def _run(self, program, *arguments):
        debian = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{program}"))
        found = shutil.which(program) or (debian and debian[-1])
        assert found, "These tests need PostgreSQL."
        # It ends with this process, however that ends.
        command = [*self._prefix, "setpriv", "--pdeathsig=QUIT", found, *arguments]
        with (self._folder / "log").open("a") as log:
            return psutil.Popen(
                [*command, "-D", self._folder / "data"],
                stdout=log,
                stderr=log,
                cwd=self._folder,
                **self._user,
            )

    def _create(self, template):
        name = f"test_{next(self._numbers)}"
        self._execute(f"CREATE DATABASE {name} TEMPLATE {template} STRATEGY FILE_COPY")
        return name

    def _execute(self, statement):
        with psycopg.connect(self._url("postgres"), autocommit=True) as session:
            session.execute(statement)

    def _url(self, name):
        return f"postgresql://driftline@/{name}?host={self._folder}"

    def _log(self):
        return (self._folder / "log").read_text()


def _in_memory():
    """A database is hundreds of files, which a disk is slow to make and to remove."""
    shared = Path("/dev/shm")
    return shared if shared.is_dir() and shutil.disk_usage(shared).free > 2e9 else None
