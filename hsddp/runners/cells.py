"""Watch a kernel's cells as they run, for what its variables cannot tell: which are parameters, and which are stale."""

import ast
import re
import symtable
from dataclasses import dataclass, field
from typing import Any

from IPython.core.getipython import get_ipython

from hsddp.inputs.schema import ROWS
from hsddp.runners.parameters import PARAMETERS

_KEY = "_hsddp_cells"  # kept among the variables, so that %reset forgets it
_INJECTED = "# Parameters\n"  # how papermill heads its cell
_INPUT = re.compile(r"(\w+)(\.[^=:#(\[]+?) *(?::[^=]*)?=(?!=)")  # drug_price.D = ..., which Python cannot assign
_REWRITTEN = re.compile(r"^globals\(\)\['(.+?)'\] =", re.MULTILINE)


@dataclass
class Cell:
    """The variables that a cell's code deals with."""

    assigns: list[str] = field(default_factory=list)
    needs: set[str] = field(default_factory=set)  # read as it runs, and not made by itself
    mentions: set[str] = field(default_factory=set)  # also those in the functions that it defines
    only_assigns: bool = False
    injected: bool = False


def _read(code: str) -> Cell:
    try:
        tree, symbols = ast.parse(code), symtable.symtable(code, "cell", "exec").get_symbols()
    except SyntaxError:  # the kernel will say so
        return Cell()
    assigns = [each.get_name() for each in symbols if each.is_assigned()] + _REWRITTEN.findall(code)
    needs = {each.get_name() for each in symbols if each.is_referenced() and not each.is_local()}
    mentions = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)}
    only_assigns = all(isinstance(line, ast.Assign | ast.AnnAssign) for line in tree.body)
    return Cell(assigns, needs, mentions, only_assigns, code.startswith(_INJECTED))


class Cells:
    def __init__(self, shell: Any) -> None:
        self.shell = shell
        self.running = Cell()
        self.fingerprint = ""  # of the parameters that `fresh` variables came from
        self.fresh: set[str] = set()
        self.stale: set[str] = set()
        self.files: dict[str, bytes] = {}  # saved under those parameters
        self.captions: dict[str, str] = {}
        self.begin()

    def begin(self) -> None:
        """A Study was made, so the parameters cell is yet to come."""
        self.running, self.started, self.identity = Cell(), False, None
        self.declared: dict[str, Any] = {}
        self.complete = False  # whether the parameters cell ran to its end
        self.injected: dict[str, Any] = {}

    def start(self, fingerprint: str, names: set[str]) -> None:
        """The variables `names` now hold checked parameters. If those differ, all that came of the last is stale."""
        if fingerprint != self.fingerprint:
            self.stale |= self.fresh
            self.files, self.captions = {}, {}
        self.stale -= names
        self.fresh = (self.fresh - self.stale) | names
        self.fingerprint, self.started = fingerprint, True

    def _holds_parameters(self, cell: Cell, info: Any) -> bool:
        """Only JupyterLab sends a cell's tags, and papermill not even its id. Then the cell is known by its names."""
        names, earlier = set(cell.assigns), self.declared.keys()
        if not names or (info.cell_id and info.cell_id == self.identity):
            return bool(names)
        if not self.started and (not earlier or len(names & PARAMETERS.keys()) > len(earlier & PARAMETERS.keys())):
            return True
        return not info.cell_id and cell.only_assigns and 2 * len(names & earlier) > len(earlier)

    def finish(self, result: Any) -> None:
        cell, self.running, variables = self.running, Cell(), self.shell.user_ns
        values = {name: variables[name] for name in cell.assigns if name in variables and name[0] != "_"}
        tagged = "parameters" in self.shell.kernel.get_parent().get("metadata", {}).get("tags", [])
        if cell.injected and self.declared and not tagged and (self.injected or not self.started):
            self.injected = values
        elif tagged or self._holds_parameters(cell, result.info):
            self.declared, self.complete = values, result.success
            self.injected, self.identity, self.started = {}, result.info.cell_id, False
        elif cell.needs & self.stale:
            self.stale |= values.keys()
        elif result.success:
            self.stale -= values.keys()
            if cell.mentions & self.fresh:
                self.fresh |= values.keys()
            else:
                self.fresh -= values.keys()


def _before(lines: list[str]) -> list[str]:
    shell: Any = get_ipython()
    if _KEY not in shell.user_ns:
        return lines
    for number, line in enumerate(lines):
        found = _INPUT.match(line)
        if found and found[1] not in shell.user_ns and (found[1] in ROWS or lines[0] == _INJECTED):
            lines[number] = f"globals()[{found[1] + found[2]!r}] ={line[found.end() :]}"
    shell.user_ns[_KEY].running = _read("".join(lines))
    return lines


def _after(result: Any) -> None:
    shell: Any = get_ipython()
    if _KEY in shell.user_ns and result:
        shell.user_ns[_KEY].finish(result)


def watch(shell: Any) -> Cells:
    """The kernel's one watcher, which outlasts a Study so that it knows what an earlier run left behind."""
    if _before not in shell.input_transformers_post:
        shell.input_transformers_post.append(_before)
        shell.events.register("post_run_cell", _after)
    cells = shell.user_ns.setdefault(_KEY, Cells(shell))
    cells.begin()
    return cells
