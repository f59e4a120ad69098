"""The manual's pages, and the examples in them.

A fenced block is one of three things:

- `sh`: commands, run from the repository's root.
- `console`: the same, each after `$ ` and followed by its output. `...` stands for any text, and a
  line that starts with a debugger's prompt is typed.
- anything else: an excerpt of a file in docs/examples.

A command must exit with 0, or with 1 if its comment is `fails`. One that cannot run in a test has a
comment from EXCUSES.
"""

import re
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = sorted(path for path in (ROOT / "docs/examples").rglob("*") if path.is_file())

FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.M | re.S)
PROMPT = r"\((?:gdb|Pdb)\) "

# What an example must contain to deserve each.
EXCUSES = {
    "needs a GPU": r"--backend (cuda|cuda-c|triton)(?![\w-])|^(compute-sanitizer|cuda-gdb|ncu) ",
    "needs a Mac": r"--backend metal(?![\w-])|--gputrace",
    "needs GitHub": r"uses: ",
    "takes minutes": r"^(\./bootstrap bench|make -C build |\.ci/|python3? tests/)",
}


@dataclass
class Command:
    text: str
    comment: str
    output: str | None = None  # None if the page does not show it
    typed: str = ""


@dataclass
class Block:
    name: str
    language: str
    text: str
    commands: list[Command] = field(default_factory=list)


def command(line, output=None):
    text, _, comment = line.partition("  # ")
    return Command(text.strip(), comment.strip(), output)


def commands(language, text):
    lines = text.replace("\\\n", " ").splitlines()
    if language == "sh":
        return [command(line) for line in lines if line.strip()]
    found = []
    for line in lines if language == "console" else []:
        if line.startswith("$ "):
            found.append(command(line[2:], output=""))
        elif typed := re.match(PROMPT + "(.*)", line):
            found[-1].typed += typed[1] + "\n"
        else:
            found[-1].output += line + "\n"
    return found


def blocks(page):
    text = page.read_text()
    for match in FENCE.finditer(text):
        line = text.count("\n", 0, match.start()) + 1
        yield Block(f"{page.name}:{line}", *match.groups(), commands(*match.groups()))


def prose(page):
    return FENCE.sub("", page.read_text())


def shows(written, actual):
    """Whether a page's output is that of a run. A line of `...` alone may also stand for nothing."""
    pieces = re.split(r"(?m)^\.\.\.\n|\.\.\.", written)
    return bool(re.fullmatch(".*?".join(map(re.escape, pieces)), re.sub(PROMPT, "", actual), re.S))


BLOCKS = [block for page in PAGES for block in blocks(page)]
