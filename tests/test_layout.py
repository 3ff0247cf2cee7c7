import ast
import re

from helpers import ROOT


def test_imports_point_down_the_table_in_the_docs():
    page = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    cells = re.findall(r"^\| (`[^|]*) \|", page.partition("## One step")[0], re.MULTILINE)
    row = {name: i for i, cell in enumerate(cells) for name in re.findall(r"`(\w+)", cell)}
    upward = set()
    for path in (ROOT / "r3cgan_tf").rglob("[!_]*.py"):
        home = path.relative_to(ROOT / "r3cgan_tf").with_suffix("").parts[0]
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("r3cgan_tf"):
                used = node.module.split(".")[1:2] or [each.name for each in node.names]
                upward |= {(path.name, name) for name in used if row[name] < row[home]}
    assert upward == {("model.py", "export")}
