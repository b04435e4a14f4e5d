"""Torch has no public form of these calls. pyproject.toml bounds torch to where they still work."""

import re
from pathlib import Path

import pytest
import torch
from torch._dynamo.exc import BackendCompilerFailed
from torch.utils._pytree import tree_leaves, tree_map_only

import repro
from repro.qlearning import Fit
from repro.speed.tuned_layers import _times_transposed


def test_the_source_makes_no_other_private_call():
    root = Path(repro.__file__).parents[1]
    files = [*root.glob("repro/**/*.py"), *root.glob("analysis/**/*.py")]
    source = "".join(path.read_text(encoding="utf-8") for path in files)
    source = source.replace('case "torch._utils"', "")  # a name in old files, and no call
    assert set(re.findall(r"\btorch(?:\.\w+)*?\._(?!_)\w+", source)) == {
        "torch._dynamo",
        "torch._foreach_copy_",
        "torch.ops.mkldnn._linear_pointwise",
        "torch.utils._pytree",
    }


def test_many_tensors_are_copied_in_one_call():
    copies = [torch.zeros(2), torch.zeros(1, dtype=torch.bfloat16)]
    torch._foreach_copy_(copies, [torch.tensor([1.0, 2]), torch.tensor([3.0]).bfloat16()])
    assert [copy.tolist() for copy in copies] == [[1, 2], [3]]


@pytest.mark.skipif(not torch.backends.mkl.is_available(), reason="used only in place of MKL")
def test_onednn_multiplies_by_a_transpose():
    assert _times_transposed(torch.tensor([[1.0, 2]]), torch.tensor([[3.0, 4]])).item() == 11


def test_named_tuples_of_tensors_are_walked_and_mapped():
    doubled = tree_map_only(
        torch.Tensor, lambda t: 2 * t, Fit(torch.tensor(1), None, torch.tensor(3))
    )
    assert isinstance(doubled, Fit) and tree_leaves(doubled) == [2, None, 6]


def test_a_missing_compiler_has_an_error_of_its_own():
    assert issubclass(BackendCompilerFailed, Exception)
