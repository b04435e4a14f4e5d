from pathlib import Path

import nbformat
from nbclient import NotebookClient

NOTEBOOK = Path(__file__).parents[1] / "examples" / "lecture_notes.ipynb"


def test_the_notebook_is_stored_without_outputs():
    cells = [cell for cell in nbformat.read(NOTEBOOK, 4).cells if cell.cell_type == "code"]
    assert cells and not any(cell.outputs or cell.execution_count for cell in cells)


def test_the_notebook_runs_and_everything_shows_itself(tmp_path):
    updates = []

    class Client(NotebookClient):
        def process_message(self, message, *place):
            if message["msg_type"] == "update_display_data":
                updates.append(message["content"]["data"]["text/html"])
            return super().process_message(message, *place)

    notebook = nbformat.read(NOTEBOOK, 4)
    Client(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not [out.text for cell in cells for out in cell.outputs if out.get("name") == "stderr"]

    def shown(call):
        return next(cell for cell in cells if call in cell.source).outputs[-1].data

    for call in ("_figure(", "analysis.figure(", "analysis.saliency(", "what_if(", "plt.show("):
        assert shown(call)["image/png"].startswith("iVBOR")
    for call, part in {
        "load_agent(": "<table>",
        "evaluate(": "<table>",
        "render(": "<video",
        "saliency_video(": "<iframe",
        "compare(": "<iframe",
    }.items():
        assert part in shown(call)["text/html"]
    assert any("<progress" in update for update in updates) and updates[-1] == ""
