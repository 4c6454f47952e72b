"""
Spends 60, 30 and 10 percent of its time in three functions, some frames deep. With "churn" it runs
short-lived functions instead, each of which calls a lasting one that tells what its name must be.
"""

import itertools
import sys
import threading
import time


def step(value):
    return value * 3 % 7


def spin(rounds):
    for value in range(rounds):
        step(value)


def sixty():
    spin(60000)


def thirty():
    spin(30000)


def ten():
    spin(10000)


def split(depth):
    if depth:
        return split(depth - 1)
    while True:
        for work in sixty, thirty, ten:
            began = time.thread_time()
            work()
            spent[work.__name__] += time.thread_time() - began


def witness_0():
    spin(600)


def witness_1():
    spin(600)


def witness_2():
    spin(600)


def churn():
    for number in itertools.count():
        name = f"brief_{number % 1000:03}_{number % 1000 % 3}"
        source = "\n" * int(name[-1]) + f"def {name}(): witness_{name[-1]}()"
        scope = dict(globals())
        exec(compile(source, f"{name}.py", "exec"), scope)
        scope.pop(name)()


spent = {"sixty": 0, "thirty": 0, "ten": 0}
work = churn if sys.argv[1] == "churn" else lambda: split(int(sys.argv[1]))
threading.Thread(target=work, name="the one that does the work", daemon=True).start()
print("ready", flush=True)
for _ in sys.stdin:
    print(str(spent).replace("'", '"'), flush=True)
