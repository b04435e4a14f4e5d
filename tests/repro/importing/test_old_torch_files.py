import pytest
import torch
from torch import nn

from repro.importing.state_dicts import read_saved
from repro.system.errors import UserError


def saved_as_before_1_6(content, path):
    torch.save(content, path, _use_new_zipfile_serialization=False)
    return path


def test_an_old_file_gives_the_tensors_and_facts_that_were_saved(tmp_path):
    shared = torch.arange(24.0).view(4, 6)
    weights = nn.BatchNorm1d(3).state_dict() | {
        "whole": shared,
        "part": shared[1:, 2:].T,
        "half": nn.Parameter(torch.tensor([1.5, -2]).half()),
        "empty": torch.zeros(0),
    }
    content = {"model_weights": weights, "args": {"gamma": 0.9}}
    saved = read_saved(saved_as_before_1_6(content, tmp_path / "old.pth"))
    torch.testing.assert_close(saved.tensors, dict(weights), rtol=0, atol=0)
    assert saved.facts == {"gamma": 0.9}


def test_no_code_in_an_old_file_is_run(tmp_path):
    class Writer:
        def __reduce__(self):
            return open, (str(tmp_path / "written"), "w")

    for content in ({"weight": Writer()}, nn.Linear(1, 1)):
        with pytest.raises(UserError, match="pickled objects"):
            read_saved(saved_as_before_1_6(content, tmp_path / "old.pth"))
    assert not (tmp_path / "written").exists()


def test_an_old_file_that_is_cut_anywhere_is_called_so(tmp_path):
    path = saved_as_before_1_6(nn.Linear(2, 2).state_dict(), tmp_path / "old.pth")
    whole = path.read_bytes()
    for length in range(2, len(whole)):
        path.write_bytes(whole[:length])
        with pytest.raises(UserError, match="cut short"):
            read_saved(path)
