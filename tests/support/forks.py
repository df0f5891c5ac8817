"""A machine that runs out of memory for new processes."""

ONLY_ONE_FORK = """
import errno, os

def fork(left=[os.fork]):
    if not left:
        raise OSError(errno.ENOMEM, os.strerror(errno.ENOMEM))
    return left.pop()()

os.fork = fork
"""
"""Goes before the text of a program."""
