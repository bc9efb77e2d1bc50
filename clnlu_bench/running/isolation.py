"""What a worker process does around a call, so that it ends with its parent and can be spared a stranger's code."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
import time
import traceback
from multiprocessing.connection import Connection
from pkgutil import resolve_name
from typing import Any

from clnlu_bench.boards.source_code import engine_code
from clnlu_bench.errors import ClnluError

RUN_JOB = "clnlu_bench.running.worker:run_job"
CLOSING_SECONDS = 5


def start_worker(parent: int) -> None:
    def leave_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    threading.Thread(target=leave_with_parent, daemon=True).start()
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # a strategy's prints must not mix with the results


def load_libraries() -> None:
    """Imports make a million objects that live for good, so the garbage collector is kept off them."""
    if "torch" not in sys.modules:
        gc.disable()
        resolve_name(RUN_JOB)
        engine_code()  # now, while the files are those that were imported
        gc.freeze()
        gc.enable()


def call(function: str, *arguments: Any) -> Any:
    """Call by name, so that only the worker imports torch."""
    load_libraries()
    return resolve_name(function)(*arguments)


def call_in_copy(function: str, *arguments: Any) -> Any:
    """Call in a fork that ends with the call. It is as clean as a new process, without the seconds of imports."""
    load_libraries()
    receiver, sender = multiprocessing.Pipe(duplex=False)
    fork = multiprocessing.get_context("fork")
    child = fork.Process(target=_answer, args=(sender, os.getpid(), function, *arguments))
    child.start()
    sender.close()
    try:
        result, error = receiver.recv()
    except EOFError:
        child.join()
        status = child.exitcode or 0
        cause = signal.Signals(-status).name if status < 0 else f"Its exit code was {status}."
        raise ClnluError(death(cause)) from None
    child.join(CLOSING_SECONDS)
    child.kill()  # a strategy may have left a thread running
    if error:
        raise error
    return result


def _answer(sender: Connection, parent: int, function: str, *arguments: Any) -> None:
    start_worker(parent)
    try:
        sender.send((call(function, *arguments), None))
    except ClnluError as error:
        sender.send((None, error))
    except BaseException:
        sender.send((None, RuntimeError(traceback.format_exc())))


def death(cause: str) -> str:
    if "SIGKILL" in cause:
        return "The worker was killed (SIGKILL), most likely for lack of memory. Run again with fewer --jobs."
    return f"The worker crashed. {cause}"
