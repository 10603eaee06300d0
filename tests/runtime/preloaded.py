"""`acl` in a process that is forked from one which has done the imports, for they take most of a second."""

import multiprocessing
import os
import signal
from contextlib import suppress

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["pytest", __name__, "runtime.commands.acl.serve", "runtime.daemon.server"])


def _main(arguments, folder, environment, errors):
    from runtime.commands.acl import main

    os.setpgid(0, 0)
    os.dup2(errors.fileno(), 2)
    errors.close()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    main(arguments, "acl")


class Preloaded:
    """As much of subprocess.Popen as the tests of a daemon need."""

    def __init__(self, arguments, folder, environment):
        ours, theirs = _CONTEXT.Pipe(duplex=False)
        with ours, theirs:
            self._process = _CONTEXT.Process(target=_main, args=(arguments, folder, environment, theirs))
            self._process.start()
            self.stderr = os.fdopen(os.dup(ours.fileno()))
        self.pid = self._process.pid
        self.returncode = None

    def send_signal(self, number):
        with suppress(ProcessLookupError):
            os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)

    def wait(self):
        self._process.join()
        self.returncode = self._process.exitcode
        return self.returncode

    def communicate(self):
        errors = self.stderr.read()
        self.wait()
        return "", errors

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.stderr.close()
        self.wait()
