"""The packages' shape, as docs/architecture.md describes it."""

import ast
from pathlib import Path

import pytest

import dueling

ROOT = Path(dueling.__file__).parent

# A module imports only from its own row and from the rows above it.
ROWS = [
    "repro.system",
    "repro.atari",
    "repro.config",
    "repro.networks repro.returns repro.optimizers repro.scores repro.schedules",
    "repro.speed",
    "repro.agents",
    "repro.replay repro.priorities repro.exploration repro.learners repro.reference "
    "repro.qlearning repro.actor_critic repro.evaluation repro.corridors repro.policy_evaluation",
    "repro.importing",
    "repro.training",
    "repro.sweeps",
    "repro.commands",
    "analysis.questions analysis.gradients",
    "analysis.maps",
    "analysis.recording",
    "analysis.reporting",
    "analysis.drawing",
    "analysis.comparison",
    "analysis.studies",
    "analysis.commands",
]
ROW_OF = {part: number for number, row in enumerate(ROWS) for part in row.split()}


def row_of(name):
    return ROW_OF[".".join(name.split(".")[:2])]


def public_names(package):
    """Each exported name, such as repro.train, with the module that defines it."""
    stub = ast.parse((ROOT / package / "__init__.pyi").read_text(encoding="utf-8"))
    return {
        f"{package}.{alias.name}": f"{package}.{node.module}"
        for node in stub.body
        for alias in node.names
    }


PUBLIC = public_names("repro") | public_names("analysis")
SOURCES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts): path
    for package in ("repro", "analysis")
    for path in (ROOT / package).rglob("*.py")
    if path.stem != "__init__"
}


def used_by(path):
    """What a file imports from the two packages, or reaches through their public names."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        names = []
        if isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        elif isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.Attribute) and ast.unparse(node) in PUBLIC:
            names = [ast.unparse(node)]
        yield from (PUBLIC.get(n, n) for n in names if n.startswith(("repro.", "analysis.")))


def test_imports_run_one_way():
    upstream = [
        f"{module} imports {name}"
        for module, path in SOURCES.items()
        for name in used_by(path)
        if row_of(name) > row_of(module)
    ]
    assert not upstream


@pytest.mark.parametrize("package", ["repro", "analysis"])
def test_a_listing_reads_as_a_table_of_contents(package):
    folders = {path.parent for path in (ROOT / package).rglob("*.py")}
    assert all(len(list(folder.glob("*.py"))) <= 16 for folder in folders)
    assert not any((folder / "__init__.py").read_bytes() for folder in folders - {ROOT / package})


def test_no_module_has_the_name_of_a_public_function():
    modules = {part for module in SOURCES for part in module.split(".")[1:]}
    assert not modules & {name.split(".")[1] for name in PUBLIC}


def test_the_tests_mirror_the_packages():
    tests = [
        path for name in ("repro", "analysis") for path in (ROOT / "tests" / name).rglob("*.py")
    ]
    folders = {path.parent.relative_to(ROOT / "tests") for path in tests}
    assert [folder for folder in folders if not (ROOT / folder).is_dir()] == []
