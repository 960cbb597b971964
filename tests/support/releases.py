"""Step 8 by itself, with no sessions to label."""

from sluicegate.enforcer import ResponseHead
from sluicegate.enforcer.release import Release


async def _no_labels():
    pass


def release_of(scrubber, *, scan=None, has_secret=True, **options):
    return Release(_no_labels, lambda: scan, scrubber, has_secret=has_secret, **options)


def head_of(headers):
    return ResponseHead(200, "OK", tuple(headers))


async def each_of(chunks):
    for chunk in chunks:
        yield chunk
