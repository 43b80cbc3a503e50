"""Under libfaketime 0.9.10, `time.sleep` fails with EINVAL. This sleeps by another system call."""

import select
import time


def sleep(seconds):
    select.select([], [], [], seconds)


time.sleep = sleep
