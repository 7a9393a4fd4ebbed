"""One name for a phase, whichever run or shard it is of."""

import re

from explorer.core.names import display

MAX_LENGTH = 120

# These go altogether, since a step that is not sharded does not have them.
_OF_SHARD = re.compile(
    r"""
    \ --?(?:shard|shard[-_]?(?:id|index|count)|(?:num|total)[-_]shards|splits|group|partition
        |ci[-_](?:shard|node[-_](?:index|total)))[=\ ]["']?(?:\w+:)?[\d$%][^\s"']*["']?
    | [\ ,:-]{0,3}[(\[]?\b(?:shard|node|part|partition|chunk)\ \#?\d+(?:\ ?(?:/|of)\ ?\d+)?[)\]]?
    | \ [(\[]?\d+\ ?(?:/|of)\ ?\d+[)\]]?(?!\S)
    """,
    re.VERBOSE | re.IGNORECASE,
)
_OF_RUN = re.compile(
    r"""(?<![^\W_])(?:
        [0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}  # a job's id
        | \d{4}-\d\d-\d\d(?:[T\ ][\d:.]{5,18}Z?)? | \d\d:\d\d:\d\d
        | (?=[a-f]{0,63}\d)[0-9a-f]{7,64}  # a commit or a digest
        | \d{1,6}(?:\.\d+)?m?s
        | (?<!\d\.)\d+(?!\.\d)  # a count or a serial number, but no version
    )(?![^\W_])""",
    re.VERBOSE,
)


def phase_name(heading: str) -> str:
    """A heading or a command less its shard, with * for each id, date and count."""
    name = _OF_SHARD.sub("", display(heading[: 10 * MAX_LENGTH]))
    return _OF_RUN.sub("*", name).strip()[:MAX_LENGTH] or heading[:MAX_LENGTH]
