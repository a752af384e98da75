"""A night in a process of its own, that is killed or runs out of disk."""

import itertools
import os
import resource
import signal
import sys

import sqlalchemy as sa

from tests.support.lender import scorewatch


def run_in_child(model_file, dates, variables, said, die_at_commit=None, largest_file=None):
    os.environ.clear()
    os.environ.update(variables)
    commits = itertools.count(1)

    @sa.event.listens_for(sa.Engine, "commit")
    def die(connection):
        if next(commits) == die_at_commit:
            os.kill(os.getpid(), signal.SIGKILL)

    if largest_file:
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
    result = scorewatch("run", model_file, *dates)
    said.write_text(result.err)
    sys.exit(result.status)
