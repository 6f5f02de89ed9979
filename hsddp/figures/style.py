"""The style that all figures share, and a figure together with its numbers."""

import io
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, wraps
from itertools import cycle
from pathlib import Path
from typing import Any, ParamSpec

import matplotlib.style
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, NullFormatter

from hsddp.hypertension.model import Model
from hsddp.plumbing.files import csv_bytes, write_whole

# Colour-blind safe: Okabe and Ito's colours for drug classes, Paul Tol's muted ones for everything else.
CLASS_COLOURS = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#D55E00"]
COLOURS = ["#882255", "#332288", "#44AA99", "#999933", "#CC6677", "#88CCEE", "#777777", "#117733", "#DDCC77", "#AA4499"]
INK, GREY = "#222222", "#999999"
STYLE: Any = [
    "default",  # not the user's own matplotlibrc
    {
        "font.size": 9,
        "axes.titlesize": 10,
        "axes.titlelocation": "left",
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.prop_cycle": f"cycler(color={COLOURS})",
        "legend.frameon": False,
        "savefig.dpi": 110,
        "text.parse_math": False,  # a drug's name is text, whatever dollar signs it holds
    },
]
P = ParamSpec("P")


@dataclass
class Chart:
    figure: Figure
    data: pd.DataFrame
    caption: str

    def _render(self, kind: str, metadata: dict) -> bytes:
        with matplotlib.style.context(STYLE), io.BytesIO() as buffer:
            self.figure.savefig(buffer, format=kind, metadata=metadata)
            self.figure.set_layout_engine(None)  # laid out once is enough
            return buffer.getvalue()

    @cached_property
    def png(self) -> bytes:
        return self._render("png", {"Software": None})

    def _repr_png_(self) -> bytes:
        return self.png

    def __repr__(self) -> str:
        return self.caption

    def files(self, name: str) -> dict[str, bytes]:
        """The same bytes on every run: no dates or version stamps."""
        png, pdf = self.png, self._render("pdf", {"CreationDate": None, "Creator": None, "Producer": None})
        return {f"{name}.png": png, f"{name}.pdf": pdf, f"{name}.csv": csv_bytes(self.data)}

    def save(self, stem: str | Path) -> None:
        """Write `stem`.png, `stem`.pdf and `stem`.csv."""
        for name, content in self.files(re.sub(r"\.(png|pdf|csv)$", "", str(stem))).items():
            write_whole(Path(name), content)


def styled(draw: Callable[P, Chart]) -> Callable[P, Chart]:
    @wraps(draw)
    def in_style(*args: P.args, **kwargs: P.kwargs) -> Chart:
        with matplotlib.style.context(STYLE):
            return draw(*args, **kwargs)

    return in_style


def canvas(model: Any, height: float = 3.8, rows: int = 1, columns: int = 1, width: float = 9, **options: Any) -> Any:
    """A figure and its axes. It says which problem it describes."""
    figure = Figure((width, height), layout="constrained")
    if model is not None:
        figure.suptitle(model.title, x=0.99, ha="right", size=8, color="#666666")
    return figure, figure.subplots(rows, columns, **options)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def plain_numbers(*axes: Any) -> None:
    """Tick labels such as 10,000, on logarithmic axes too."""
    for axis in axes:
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value + 0:,.10g}"))
        axis.set_minor_formatter(NullFormatter())


def class_names(model: Any) -> dict[str, str]:
    """Each drug class in full. The options of any other problem stand for its classes."""
    return model.inputs.names if isinstance(model, Model) else dict.fromkeys(model.space.options, "")


def class_colours(model: Any) -> dict[str, str]:
    return dict(zip(class_names(model), cycle(CLASS_COLOURS + COLOURS)))


def key(figure: Figure, colours: dict[str, str], columns: int = 5) -> None:
    patches = [Patch(color=colour) for colour in colours.values()]
    figure.legend(patches, list(colours), loc="outside lower center", ncols=columns, handlelength=1, columnspacing=1.2)


def class_key(figure: Figure, model: Any) -> None:
    key(
        figure,
        {
            f"{each}: {class_names(model)[each]}".removesuffix(": "): colour
            for each, colour in class_colours(model).items()
        },
    )


def centiles(table: pd.DataFrame, by: Iterable[str], column: str) -> pd.DataFrame:
    groups = table.groupby(list(by), sort=False)[column]
    return pd.DataFrame(
        {"low": groups.quantile(0.1), "median": groups.median(), "high": groups.quantile(0.9)}
    ).reset_index()


def bands(axes: Any, table: pd.DataFrame, x: str, by: str) -> None:
    """For each group, a line for the median and a band from the 10th to the 90th centile."""
    for label, part in table.groupby(by, sort=False):
        (line,) = axes.plot(part[x], part["median"], label=label, marker="." if len(part) < 15 else None)
        axes.fill_between(part[x], part.low, part.high, color=line.get_color(), alpha=0.15, linewidth=0)
    axes.set_xscale("log")
    plain_numbers(axes.xaxis, axes.yaxis)


def regret_scale(axes: Any) -> None:
    """Logarithmic above 10 GBP, which is the model's numerical tolerance, and linear below, so that 0 shows."""
    axes.set_yscale("symlog", linthresh=10, linscale=0.5)
    axes.set(ylabel="Regret, GBP per patient", ylim=(-1, max(axes.dataLim.y1 * 1.6, 10)))
    plain_numbers(axes.yaxis)
