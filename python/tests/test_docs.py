"""Runs the examples in README.md and docs/*.md.

Each page runs from top to bottom in a folder of its own, where `market` is a fresh demo database.

- A `sh` block is run by bash. The `python` blocks of a page share one namespace.
- A `text` block straight after either is what it must print, messages included. In it, `...` stands for any text.
  If it starts with `error:`, the command must exit with status 2.
- A `toml` block whose first line is a comment that names a file, `# market/ticklake.toml`, is added to that file.
- A `json` block must be JSON.
- A block straight after `<!-- not run: the reason -->` is left alone.
"""

import contextlib
import doctest
import io
import json
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(
    r"(?P<not_run><!-- not run\b[^\n]*-->\n+)?^```(?P<language>\w*)\n(?P<code>.*?)^```$"
    r"(?:\n+```text\n(?P<output>.*?)^```$)?",
    re.MULTILINE | re.DOTALL,
)


def run_shell(code, status):
    command = ["bash", "-euo", "pipefail", "-c", code]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    assert done.returncode == status, f"{code}\n{done.stdout.decode(errors='replace')}"
    return done.stdout.decode(errors="replace")


def run_python(code, namespace):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(code, namespace)
    return printed.getvalue()


def run_block(block, namespace):
    """What the block prints, if it is one that runs."""
    code = block["code"]
    match block["language"]:
        case "sh":
            return run_shell(code, status=2 if (block["output"] or "").startswith("error:") else 0)
        case "python":
            return run_python(code, namespace)
        case "toml" if named := re.match(r"# ([\w/]+\.toml)\n", code):
            with Path(named[1]).open("a") as settings:
                settings.write(code)
        case "json":
            json.loads(code)
        case language:
            assert language in ("", "text", "toml", "q"), f"a {language} block cannot be run:\n{code}"
    return None


def without_padding(text):
    return "".join(f"{line.rstrip()}\n" for line in text.splitlines())


@pytest.mark.usefixtures("market", "command_on_path")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_print_what_the_page_shows(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for block in BLOCK.finditer(page.read_text(encoding="utf-8")):
        printed = None if block["not_run"] else run_block(block, namespace)
        if printed is not None and block["output"] is not None:
            shown, printed = without_padding(block["output"]), without_padding(printed)
            matches = doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS)
            assert matches, f"{block['code']}\nprints\n\n{printed}\nbut the page shows\n\n{shown}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\(([^):#\s]+)[^):\s]*\)", BLOCK.sub("", page.read_text(encoding="utf-8")))
    assert [target for target in targets if not (page.parent / target).exists()] == []
