"""Makes calls fail inside a forked supervisor. A test puts one of the plans below into the variable TEST_FAULTS."""

import errno
import functools
import inspect
import io
import json
import os
import pkgutil
import random
import subprocess
import threading


def breaking(target, error, *, task=None, times=None):
    """Return a plan in which `target`, such as "module:Class.method", raises the errno or the exception named.

    With `task`, only the calls that are given that task or one of its attempts fail. With `times`, only the first do.
    """
    return json.dumps({"target": target, "error": error, "task": task, "times": times})


def at_random(seed, *, limit, record):
    """Return a plan in which up to `limit` calls to the system fail. Each is added to the file `record`."""
    return json.dumps({"seed": seed, "limit": limit, "record": str(record)})


def arm(plan):
    if "seed" in plan:
        _break_at_random(**plan)
    else:
        _break(**plan)


def _make_error(name):
    if number := getattr(errno, name, None):
        return OSError(number, os.strerror(number))
    return pkgutil.resolve_name(name if ":" in name else f"builtins:{name}")("made to fail")


def _precede(owner, name, before):
    real = getattr(owner, name)

    def call(*args, **options):
        before(*args)
        return real(*args, **options)

    async def call_and_wait(*args, **options):
        before(*args)
        return await real(*args, **options)

    setattr(owner, name, functools.wraps(real)(call_and_wait if inspect.iscoroutinefunction(real) else call))


def _break(target, error, task, times):
    failures = 0

    def fail(*args):
        nonlocal failures
        concerned = [getattr(getattr(one, "task", one), "id", None) for one in args]
        if (task is None or task in concerned) and failures != times:
            failures += 1
            raise _make_error(error)

    owner, _, name = target.rpartition(".")
    _precede(pkgutil.resolve_name(owner), name, fail)


# Each call, the errors that it may have, and the chance of one.
_CALLS = [
    (subprocess.Popen, "_execute_child", ("EAGAIN", "EMFILE"), 0.03),
    (os, "pipe", ("EMFILE",), 0.004),
    (os, "mkdir", ("ENOSPC", "EIO"), 0.004),
    (os, "rename", ("ENOSPC", "EIO"), 0.01),
    (os, "fdatasync", ("ENOSPC", "EIO"), 0.004),
    (os, "write", ("ENOSPC", "EIO"), 0.002),
    (io, "open", ("ENOSPC", "EIO"), 0.004),
]


def _break_at_random(seed, limit, record):
    from ramet.supervisor.session.lifecycle import Lifecycle

    rng = random.Random(seed)
    real_write = os.write
    record_fd = os.open(record, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    in_turn = threading.Lock()
    left = 0

    def begin(*_):
        nonlocal left
        left = limit

    def fail(name, errors, chance, *args):
        nonlocal left
        if name == "write" and not os.path.isfile(args[0]):
            return
        with in_turn:
            if not left or rng.random() >= chance:
                return
            left -= 1
            error = rng.choice(errors)
        real_write(record_fd, f"{error} in {name}{args[:2]!r:.300}\n".encode())
        raise _make_error(error)

    # Until a session's log is open, an error is only a command that refuses to start.
    _precede(Lifecycle, "run", begin)
    for owner, name, errors, chance in _CALLS:
        _precede(owner, name, functools.partial(fail, name, errors, chance))
