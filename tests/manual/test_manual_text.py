"""The manual's length, its links, and the names that it uses."""

import re
import subprocess

import pytest
from manual_pages import PAGES, ROOT, prose

MOST_WORDS = 15_700

# Of other programs.
FOREIGN_OPTIONS = {"--branch-coverage", "--cflags", "--data-races", "--libs", "--prefix"}
FOREIGN_OPTIONS |= {"--mlir-print-ir-after-all", "--pdb", "--uninitialized"}

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page))
    return [((page.parent / name).resolve() if name else page, anchor) for name, anchor in targets]


def test_the_manual_is_short():
    words = {page.name: len(page.read_text().split()) for page in PAGES}
    del words["evidence.md"]
    assert sum(words.values()) <= MOST_WORDS, words


@each_page
def test_links_lead_somewhere(page):
    for target, anchor in links(page):
        assert target.exists()
        assert not anchor or anchor in anchors(target), target


def test_the_readme_links_to_every_page():
    assert set(PAGES[1:]) <= {target for target, _ in links(PAGES[0])}


def test_the_source_names_only_pages_that_exist():
    folders = [".ci", ".github", "corpus", "docs", "gpu", "harness", "interp", "ir", "tests"]
    present = [folder for folder in folders if (ROOT / folder).exists()]
    search = ["grep", "-rIoE", r"\bdocs/[a-z-]+\.md", *present]
    found = subprocess.run(search, cwd=ROOT, capture_output=True, text=True, check=True).stdout
    assert [line for line in found.splitlines() if not (ROOT / line.split(":")[1]).exists()] == []


def test_the_manual_names_only_options_that_exist(tiletest):
    python = "".join(path.read_text() for path in (ROOT / "harness/python").rglob("*.py"))
    option = r"(?<![\w-])--[a-z][a-z-]*[a-z](?![\w-])"
    known = {*re.findall(option, tiletest("--help").stdout + python), "--backend-worker"}
    known |= {f"--no-{name[2:]}" for name in known} | FOREIGN_OPTIONS
    for page in PAGES:
        # The studies' scripts have options of their own.
        text = re.sub(r"python3? tests/[^`\n]*", "", page.read_text())
        assert set(re.findall(option, text)) <= known, page.name
