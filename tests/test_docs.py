"""Every ```python block of a page runs, in order, and every link between pages leads somewhere."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = {page.name: page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
TEXTS = {name: page.read_text(encoding="utf-8") for name, page in PAGES.items()}


@pytest.mark.parametrize("name", [name for name, text in TEXTS.items() if "```python" in text])
def test_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("VITALSCAPE_DATA_DIR")
    text, namespace = TEXTS[name], {"__name__": "__main__"}
    blocks = list(re.finditer(r"(?ms)^```python\n(.*?)^```", text))
    assert len(blocks) == text.count("```python"), "an indented block would not be run"
    for block in blocks:
        lines_above = "\n" * text.count("\n", 0, block.start(1))  # so that a traceback points into the page
        exec(compile(lines_above + block[1], str(PAGES[name]), "exec"), namespace)


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_somewhere(name):
    prose = re.sub(r"(?s)```.*?```|`[^`]*`", "", TEXTS[name])
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (PAGES[name].parent / target).exists()] == []
