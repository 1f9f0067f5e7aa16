import ast
import re

import nbformat
import pytest
from nbclient import NotebookClient

from helpers import ROOT

EXAMPLES = ROOT / "examples"


def test_both_notebooks_have_the_same_code():
    def code(name):
        cells = nbformat.read(EXAMPLES / name, 4).cells
        sources = [cell.source if cell.cell_type == "code" else "" for cell in cells]
        return [ast.dump(ast.parse(re.sub(r'""".*"""', "", source))) for source in sources]

    assert code("attention.ipynb") == code("attention.zh-CN.ipynb")


@pytest.mark.slow
def test_the_notebook_runs_and_its_checks_hold():
    """The Chinese one, which has the same code and more that could be garbled."""
    notebook = nbformat.read(EXAMPLES / "attention.zh-CN.ipynb", 4)
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": EXAMPLES}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    printed = "".join(output.get("text", "") for output in outputs)
    assert len(re.findall(r"^encoder\..* ✓$", printed, re.M)) == 9
    plain, peeking = map(int, re.findall(r"(\d+)/100 ✓", printed))
    assert plain >= 70 and peeking <= plain - 20
    assert {"image/png", "text/html"} <= {kind for each in outputs for kind in each.get("data", ())}
