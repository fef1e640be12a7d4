"""A real FUSE mount that can stop answering. A request that it has read and not answered outlives SIGKILL."""
import ctypes
import errno
import os
import struct
import threading

INIT, STATFS = 26, 17
UNANSWERED = (2, 36, 42)  # FORGET, INTERRUPT and BATCH_FORGET


class Fuse:
    def __init__(self, folder):
        os.mkdir(folder)
        self.device, self.hangs, self.held = os.open("/dev/fuse", os.O_RDWR), False, []
        options = f"fd={self.device},rootmode=40000,user_id=0,group_id=0"
        assert ctypes.CDLL(None).mount(b"files", folder.encode(), b"fuse.lab", 0, options.encode()) == 0
        threading.Thread(target=self.serve, daemon=True).start()

    def serve(self):
        while True:
            _, operation, number = struct.unpack_from("IIQ", os.read(self.device, 1 << 20))
            if operation == STATFS and self.hangs:
                self.held.append(number)
            elif operation not in UNANSWERED:
                self.answer(operation, number)

    def answer(self, operation, number):
        body = {INIT: struct.pack("II", 7, 22) + bytes(16), STATFS: bytes(80)}.get(operation, b"")
        os.write(self.device, struct.pack("IiQ", 16 + len(body), 0 if body else -errno.ENOSYS, number) + body)

    def recover(self):
        self.hangs = False
        while self.held:
            self.answer(STATFS, self.held.pop())
