"""Makes a process outlive SIGKILL, as one stuck in a driver does: a tracer holds it at its exit."""
import contextlib
import subprocess
import sys

TRACER = """
import ctypes, sys
PTRACE_SEIZE, PTRACE_O_TRACEEXIT = 0x4206, 0x40
print(ctypes.CDLL(None).ptrace(PTRACE_SEIZE, int(sys.argv[1]), 0, PTRACE_O_TRACEEXIT), flush=True)
sys.stdin.read()
"""


@contextlib.contextmanager
def held(pid):
    """Yields whether this machine allowed it."""
    with subprocess.Popen([sys.executable, "-c", TRACER, str(pid)], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as tracer:
        yield tracer.stdout.readline() == b"0\n"
