"""Stages the scene that each line of its input names, and answers with each thread's id."""

import concurrent.futures
import ctypes
import json
import queue
import sys
import threading
import time

keeping_gil, dropping_gil = ctypes.PyDLL(None), ctypes.CDLL(None)


def start(name, function, *arguments):
    thread = threading.Thread(target=function, args=arguments, name=name, daemon=True)
    thread.start()
    return thread


def hold(name, lock, then, *arguments):
    """Starts a thread that calls then() while it holds the lock, and returns when it holds it."""
    holds = threading.Event()

    def run():
        with lock:
            holds.set()
            then(*arguments)

    start(name, run)
    holds.wait()


def enter(lock):
    with lock:  # waits here
        pass


def cross(name, first, second, last):
    both = threading.Event()
    hold(f"{name}-1", first, lambda: both.wait() and enter(second))
    hold(f"{name}-2", second, last, first)
    both.set()


def held():
    lock = threading.RLock()
    hold("sleeper", lock, time.sleep, 1e6)
    start("behind-rlock", enter, lock)
    cross("timed", threading.RLock(), threading.RLock(), lambda lock: lock.acquire(timeout=1e6))


def idle():
    condition = threading.Condition()
    hold("idle-condition", condition, condition.wait)
    start("idle-join", start("idle-event", threading.Event().wait).join)
    start("idle-queue", queue.Queue().get)
    start("idle-simple-queue", queue.SimpleQueue().get)
    start("idle-semaphore", threading.Semaphore(0).acquire)
    idle.pool = concurrent.futures.ThreadPoolExecutor(thread_name_prefix="idle-pool")
    idle.pool.submit(int).result()


def ownerless():
    cross("locks", threading.Lock(), threading.Lock(), enter)


def deadlocks():
    cross("rlocks", threading.RLock(), threading.RLock(), enter)
    outer, condition, waits = threading.RLock(), threading.Condition(), threading.Event()

    def wait():
        with condition:
            waits.set()
            condition.wait()

    hold("notified-1", outer, wait)
    waits.wait()
    hold("notified-2", condition, lambda: condition.notify() or enter(outer))


def need_gil():
    while True:
        time.sleep(0.001)


def gil():
    """After its answer the main thread keeps the GIL, and wants a mutex of one that needs it."""
    mutex, holds = ctypes.create_string_buffer(64), threading.Event()

    def run():
        dropping_gil.pthread_mutex_lock(mutex)
        holds.set()
        need_gil()

    start("needs-gil", run)
    holds.wait()
    answer()
    keeping_gil.pthread_mutex_lock(mutex)


def hog():
    """After its answer the main thread sleeps with the GIL."""
    start("needs-gil", need_gil)
    answer()
    keeping_gil.pause()


def contend():
    locks = threading.RLock(), threading.RLock()

    def compete(turn):
        while True:
            turn += 1
            with locks[turn % 2]:
                sum(range(20000))

    for number in range(6):
        start(f"rival-{number}", compete, number)


def answer():
    print(json.dumps({thread.name: thread.native_id for thread in threading.enumerate()}),
          flush=True)


print("ready", flush=True)
for scene in sys.stdin:
    globals()[scene.strip()]()
    answer()
