"""Threads that block in all sorts of Python frames, and the true stacks of all of them."""

import asyncio
import ctypes
import json
import os
import sys
import threading
import time

never, _ = os.pipe()


class Ledger:
    def settle(self, depth):
        if depth:
            return self.settle(
                depth - 1)
        return os.read(never, 1)


class Account:
    def __init__(self, waits):
        if waits:
            os.read(never, 1)


def open_accounts():
    """From 3.13, a call of a class that has become hot leaves a frame that Python never shows."""
    for count in range(100):
        Account(count == 99)


def entries():
    yield 1
    yield os.read(never, 1)


def generated():
    return sum(entry for entry in entries())


async def fetch():
    await asyncio.sleep(0)
    os.read(never, 1)


async def serve():
    await fetch()


def größe_计算_𐐀():
    os.read(never, 1)


def compare(left, right):
    os.read(never, 1)


def sort_in_c():
    comparison = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(compare)
    ctypes.CDLL(sys.argv[1]).order_pair(comparison)


def far_away():
    name, body = "long_" * 60, "\n" * 400 + "    os.read(never, 1)"
    exec(compile(f"def {name}():{body}\n{name}()", "/deep" * 80 + "/far.py", "exec"), globals())


def hold_the_gil():
    ctypes.PyDLL(None).read(0, ctypes.create_string_buffer(1), 1)


WORK = {
    "a thread with a name beyond fifteen bytes": lambda: Ledger().settle(30),
    "class": open_accounts,
    "generator": generated,
    "coroutine": lambda: asyncio.run(serve()),
    "größe 计算": größe_计算_𐐀,
    "callback": sort_in_c,
    "far": far_away,
}


def stack(frame):
    while frame:
        code = frame.f_code
        yield [getattr(code, "co_qualname", code.co_name), code.co_filename, frame.f_lineno]
        frame = frame.f_back


READ_CALLS = {"x86_64": "0", "aarch64": "63"}


def is_blocked(thread):
    with open(f"/proc/thread-self/../{thread.native_id}/syscall") as call:
        return call.read().split()[:2] == [READ_CALLS[os.uname().machine], hex(never)]


threads = [threading.Thread(target=work, name=name, daemon=True) for name, work in WORK.items()]
for thread in threads:
    thread.start()
vars(threads[1])  # gives that one a true dictionary
while not all(map(is_blocked, threads)):
    time.sleep(0.002)
frames = sys._current_frames()
print("ready", json.dumps({thread.name: list(stack(frames[thread.ident])) for thread in threads}),
      flush=True)
hold_the_gil()
os.read(never, 1)
