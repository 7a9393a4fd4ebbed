"""The questions' messages, which name the command line's flags, with the app's controls instead."""

import re

from explorer.render.markdown import escape
from explorer.render.words import one_line

_SENTENCES = {
    r"`ci-explorer import[^`]*`": "Upload, on the Data page",
    r"`ci-explorer undo`": "“Undo the last import”",
    r"`ci-explorer forget[^`]*`": "“Forget”, on the Data page,",
    r"To try a new one, add it to a price book.*": "Add a new one on the Data page, under Prices.",
    r"Give --branch or --pull-requests, not both": "Choose a Branch or pull requests, not both",
    r"Give --record NAME to [\w, ]+": "Use “Record”, on the first page or the Scenario page",
    r"(with|[Gg]ive|[Aa]dd) --replace": r"\1 “Replace”",
    r"Try --changed FILE.*": "Choose one under Trigger.",
    r", or try the demo with --demo": "",
    r"Check --api-url": "Check the address that the app was started with",
    r"--last (\d+)": r"`last = \1` in the scenario's TOML",
    r"--splitter (\w+)": r"the splitter \1",
}
_NAMESAKES = (
    "branch build date-order default-branch definition event pipeline queue since step until"
)
_CONTROLS = {f"--{name}": name.replace("-", " ").capitalize() for name in _NAMESAKES.split()} | {
    "--budget": "Wall-time budget",
    "--into": "Pipeline",
    "--junit": "Fetch JUnit reports",
    "--logs": "Read job logs",
    "--max-changes": "Most changes",
    "--repeats": "Phases",
    "--setup": "Setup of each job",
    "--speed": "Test time on other queues",
    "--splits": "Phases",
    "--with-wait": "Count the wait",
    "--workers": "Workers",
}
# A flag in a test's own command has a value after it, or stands in a longer command.
_FLAG = re.compile(rf"(?<![^\s(])({'|'.join(_CONTROLS)})(?: [A-Z]+\b)?(?![\w=-])(?! [\d$-])")


def shown(text: str) -> str:
    """A message, warning or note as Markdown for the page."""
    if "--" in text or "ci-explorer" in text:
        for pattern, words in _SENTENCES.items():
            text = re.sub(pattern, words, text)
        text = _FLAG.sub(lambda flag: f"“{_CONTROLS[flag[1]]}”", text)
    # Odd parts are between backticks. As code, they stay text too.
    parts = re.split(r"`([^`]+)`", one_line(text))
    return "".join(f"`{part}`" if odd % 2 else escape(part) for odd, part in enumerate(parts))
