"""The manual's examples run, its links lead somewhere, and it names every option."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt
from typer.main import get_command

from rtlms.cli.app import app

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"
CANCELLER = ROOT / "docs" / "canceller.md"
PAGES = [README, ROOT / "CHANGELOG.md", ROOT / "recordings" / "README.md"]
PAGES += sorted((ROOT / "docs").glob("*.md"))

#: Python blocks share their names, and shell blocks their files. Tracebacks name the page's line.
RUNNER = """
import subprocess
names = {{"__name__": "__main__"}}
for language, line, code in {examples!r}:
    if language == "sh":
        subprocess.run(["sh", "-ec", code], check=True)
    else:
        exec(compile("\\n" * line + code, {page!r}, "exec"), names)
"""


def name(page):
    return page.relative_to(ROOT).as_posix()


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def examples(page):
    """(language, first line, code). The README's other commands install and run these tests."""
    return [
        (block.info, block.map[0] + 1, block.content)
        for block in tokens(page)
        if block.info == "python"
        or (block.info == "sh" and (page != README or block.content.startswith("rtlms ")))
    ]


def anchors(page):
    """The page's headings, as GitHub names them in links."""
    found = tokens(page)
    titles = (found[i + 1].content for i, token in enumerate(found) if token.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def resolves(page, link):
    address = urlsplit(link)
    if address.scheme:
        return True
    target = page.parent / unquote(address.path) if address.path else page
    if target.is_file() and target.suffix == ".md" and address.fragment:
        return unquote(address.fragment) in anchors(target)
    return target.exists()


def run_examples(page, folder):
    shutil.copytree(ROOT / "recordings", folder / "recordings")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    result = subprocess.run(
        [sys.executable, "-c", RUNNER.format(examples=examples(page), page=str(page))],
        cwd=folder,
        env=os.environ | {"PATH": path, "MPLBACKEND": "agg"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert result.returncode == 0, result.stderr
    assert "Traceback" not in result.stderr
    return result.stdout


@pytest.mark.parametrize(
    "page", [page for page in PAGES if examples(page) and page != CANCELLER], ids=name
)
@pytest.mark.slow
def test_examples_run(page, tmp_path):
    run_examples(page, tmp_path)


def test_the_cancellers_programs_hear_the_talker_and_not_the_echo(virtual_room, tmp_path):
    """The loop plays into an empty room, and the pipeline gets a call with one interruption."""
    virtual_room(samplerate=16_000, noise_db=-75)
    printed = run_examples(CANCELLER, tmp_path)
    assert float(re.search(r"Removed ([\d.]+) dB", printed)[1]) > 30
    assert "Interrupted" not in printed
    starts = [float(each) for each in re.findall(r"The user speaks at ([\d.]+) s", printed)]
    assert starts
    assert all(3 < each < 5.3 for each in starts)
    assert (tmp_path / "call" / "clean.wav").exists()


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_and_images_resolve(page):
    inline = [child for token in tokens(page) for child in token.children or []]
    links = [link for token in inline if (link := token.attrGet("href") or token.attrGet("src"))]
    assert [link for link in links if not resolves(page, link)] == []


def options(command):
    """Each option of a command and of those under it, as the set of its spellings."""
    yield from ({*each.opts} for each in command.params if each.opts[0].startswith("-"))
    for each in getattr(command, "commands", {}).values():
        yield from options(each)


def test_the_manual_names_every_option():
    text = " ".join(page.read_text(encoding="utf-8") for page in (ROOT / "docs").glob("*.md"))
    named, offered = {*re.findall(r"(?<![\w-])--?[a-z][a-z-]*", text)}, [*options(get_command(app))]
    assert {"--tail-ms"} in offered
    assert [spellings for spellings in offered if not spellings & named] == []
