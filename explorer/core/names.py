"""Step names: what stays the same across shards, queues and mirrors, and what people are shown."""

import re
from collections import Counter
from collections.abc import Iterable

DEFAULT_PIPELINE = "default"
UNKNOWN_QUEUE = "unknown"
MIRROR_PREFIX = "AMD: "
MAX_SHARDS = 1_000

# Colour codes, and the characters that XML and so a chart cannot hold.
UNPRINTABLE = r"\x1b\[[0-9;]*m|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f\ufffe\uffff]"

_EMOJI = re.compile(r"(?<![\w:])(?::[a-z][a-z0-9_+-]*:)+(?!\w)|[\U0001f000-\U0001faff☀-➿️]")
_WORD = re.compile(r"[^\W_]+(?:\+\+|#(?!\w))?")
# Inside a name, "release" is more often a type of build.
_DEPLOYS = re.compile(r"deploy|publish|rollout|terraform|^\W*release(?![a-z])", re.IGNORECASE)
_DEVICE_PREFIX = re.compile(r"([\w.-]+): (?=\S)")
_DEVICE_SUFFIX = re.compile(r" \(([\w.-]+)\)$")


def step_label(
    job: str, queue: str = "", shard: int | None = None, shards: int | None = None
) -> str:
    """The step that a job belongs to: its name less the queue it names and its shard number.

    Pass `shard` only for a job that is known to be one: "Models (Extended) 2" may be a step.
    """
    label = " ".join(job.split())
    if (prefix := _DEVICE_PREFIX.match(label)) and _is_device_of(prefix[1], queue):
        label = label[prefix.end() :]
    suffix = _DEVICE_SUFFIX.search(label)
    if suffix and label.startswith(MIRROR_PREFIX) and _is_device_of(suffix[1], queue):
        label = label[: suffix.start()]
    if shard is not None:
        label = _without_shard_number(label, shard, shards)
    return label


def numbered(name: str, count: int) -> str:
    """To tell it from those of that name before it."""
    return f"{name} #{count}" if count > 1 else name


def unnumbered(name: str) -> str:
    return re.sub(r" #[0-9]+$", "", name)


def is_deploy(name: str) -> bool:
    """Whether a step's name says that it ships something, and so must never be cut short."""
    return bool(_DEPLOYS.search(name))


def _is_device_of(device: str, queue: str) -> bool:
    # The digit keeps "Lint: docs" whole on a queue called "lint".
    return any(map(str.isdigit, device)) and f"_{queue}".endswith(f"_{device}")


def _without_shard_number(label: str, shard: int, shards: int | None) -> str:
    # Buildkite fills %N from 1 and %n from 0, %t with the count; a label may have none of them.
    for number in (f"{shard}|%[Nn]", shard - 1):
        pattern = rf"(?<![^\s(\[#_-])(?:(?i:shard) |#)?(?:{number})"
        pattern += rf"(?: ?(?:/|of) ?(?:{shards or '[0-9]+'}|%t))?(?![^\s)\]:,])"
        if matches := list(re.finditer(pattern, label)):
            before, after = label[: matches[-1].start()], label[matches[-1].end() :]
            if before[-1:] + after[:1] in ("()", "[]"):
                before, after = before[:-1], after[1:]
            return (before.rstrip(" ,_-") + after).strip() or label
    return label


def key_from_label(label: str) -> str:
    """The key that vLLM's generator gives a step that has none."""
    return re.sub(r"[ ,+:./]", "-", re.sub(r"[()%]", "", label.lower()))


def display(label: str) -> str:
    """A label without emoji, which charts draw as boxes."""
    return " ".join(_EMOJI.sub("", label).split()) or label.strip(":")


def displayed(labels: Iterable[str]) -> dict[str, str]:
    """Each label as `display` has it, unless only its emoji tells it from another."""
    shown = {label: display(label) for label in set(labels)}
    counts = Counter(shown.values())
    return {label: name if counts[name] == 1 else label for label, name in shown.items()}


def without_mirror_device(name: str) -> str:
    """A mirror's name less the device that ends it. Any other name stays as it is."""
    if name.casefold().startswith(MIRROR_PREFIX.casefold()):
        return _DEVICE_SUFFIX.sub("", name)
    return name


def slug(name: str) -> str:
    """A name's words in lower case, whatever stood between them. C, C++ and C# stay apart."""
    return "-".join(_WORD.findall(name.casefold())) or name


def loose_spelling(name: str) -> str:
    """One spelling for a label, with or without emoji and %N, and a key that is made from it."""
    return slug(display(name.replace("%N", "")))
