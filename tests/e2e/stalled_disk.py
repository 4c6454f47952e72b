"""A disk that has stopped answering."""

import contextlib
import errno
import os
import stat
import struct
import threading
import types

import pytest

from harness import Target, need, need_root


@contextlib.contextmanager
def stalled_file(directory):
    """
    A file whose fsync() never ends, on a FUSE file system that we serve in a thread. Gives the
    `prefix` that runs a command where it is mounted, and `is_syncing`.
    """
    need_root()
    need("unshare", "mount", "nsenter")
    if not os.access("/dev/fuse", os.W_OK):
        pytest.skip("needs /dev/fuse")
    lookup, getattr_, open_, fsync, init = 1, 3, 14, 20, 26

    def attributes(node):
        mode = stat.S_IFDIR if node == 1 else stat.S_IFREG
        return struct.pack("<6Q10I", node, *[0] * 8, mode | 0o777, 1, *[0] * 5)

    def serve():
        while not is_syncing.is_set():
            _, opcode, unique, node = struct.unpack_from("<IIQQ", os.read(device, 1 << 20))
            body = {init: struct.pack("<4I2HI40x", 7, 26, 0, 0, 0, 0, 4096),
                    lookup: struct.pack("<4Q2I", 2, 0, 60, 60, 0, 0) + attributes(2),
                    getattr_: struct.pack("<Q2I", 60, 0, 0) + attributes(node),
                    open_: bytes(16)}.get(opcode, b"")
            if opcode == fsync:
                is_syncing.set()
                continue
            error = 0 if body else -errno.ENOSYS
            os.write(device, struct.pack("<IiQ", 16 + len(body), error, unique) + body)

    device, is_syncing = os.open("/dev/fuse", os.O_RDWR), threading.Event()
    options = f"fd={device},rootmode=40000,user_id=0,group_id=0"
    with contextlib.ExitStack() as stack:
        stack.callback(os.close, device)  # which fails the fsync()
        mounter = stack.enter_context(Target(
            "unshare", "--mount", "bash", "-c",
            f'mount -i -t fuse -o {options} stalled "$0" && echo ready && exec cat {device}>&-',
            directory, pass_fds=[device]))
        threading.Thread(target=serve, daemon=True).start()
        yield types.SimpleNamespace(prefix=("nsenter", "--mount", "--target", mounter.pid),
                                    path=directory / "journal", is_syncing=is_syncing)
