"""Takes the binary's place behind the npm launcher, and says what reaches it.

The real binary counts signals that come close together as one, which would hide a launcher that repeats them.
"""

import os
import signal
import sys

for heard in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
    signal.signal(heard, lambda number, _: os.write(1, f"heard {signal.Signals(number).name}\n".encode()))

match sys.argv[1:]:
    case ["listen"]:
        with open("/dev/tty") as terminal:
            os.write(1, b"listening\n")
            print("read", terminal.readline())
    case ["die"]:
        os.kill(os.getpid(), signal.SIGKILL)
    case arguments:
        print(arguments, sys.stdin.read())
        print("to stderr", file=sys.stderr)
        sys.exit(42)
