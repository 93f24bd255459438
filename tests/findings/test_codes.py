import ast
import re
from pathlib import Path

from rtlms.findings import codes

ROOT = Path(__file__).parents[2]
#: The calls that raise a finding. Its code is the first text among their arguments.
RAISERS = {"Finding", "happen", "state", "_tell"}


def test_the_manual_lists_every_code_and_no_other():
    page = (ROOT / "docs" / "commands.md").read_text(encoding="utf-8")
    section = page.partition("## Findings")[2].partition("\n## ")[0]
    first_cells = " ".join(re.findall(r"^\|([^|]*)", section, re.MULTILINE))
    assert sorted(re.findall(r"`(\w+)`", first_cells)) == sorted(codes.ALL)


def test_the_source_raises_every_code_and_no_other():
    raised, mentioned = set(), {*codes.URGENT}
    for file in set((ROOT / "rtlms").rglob("*.py")) - {ROOT / "rtlms" / "findings" / "codes.py"}:
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Constant):
                mentioned.add(node.value)
            if isinstance(node, ast.Call) and ast.unparse(node.func).split(".")[-1] in RAISERS:
                texts = [each.value for each in node.args if isinstance(each, ast.Constant)]
                raised.update(text for text in texts[:1] if re.fullmatch(r"[a-z_]+", str(text)))
    assert "dropout" in raised
    assert raised <= set(codes.ALL) <= mentioned
