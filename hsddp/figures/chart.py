"""A figure together with its numbers, and the style, resolution and size in which it is saved."""

import copy
import io
import os
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, wraps
from pathlib import Path
from typing import Any, ParamSpec

import matplotlib.style
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.text import Text

from hsddp.plumbing.files import csv_bytes, write_whole
from hsddp.plumbing.kinds import InputError, Number, present, read, unknown

# Paul Tol's muted colours, which are colour-blind safe.
COLOURS = ["#882255", "#332288", "#44AA99", "#999933", "#CC6677", "#88CCEE", "#777777", "#117733", "#DDCC77", "#AA4499"]
HOUSE = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.titley": 1.0,  # or Matplotlib measures every tick to place a title
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "figure.dpi": 110,
    "axes.prop_cycle": f"cycler(color={COLOURS})",
}
IN_ANY_STYLE = {
    "pdf.fonttype": 42,  # TrueType: journals refuse the default, Type 3
    "pdf.use14corefonts": False,
    "text.parse_math": False,  # a drug's name is text, whatever dollar signs it holds
    "text.usetex": False,
    "savefig.bbox": None,
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
}
DPI, INCHES = Number(50, 1200), Number(2, 30)
SMALLEST_TEXT = 5  # points
P = ParamSpec("P")


def configure(*, dpi: float | None = None, width: float | None = None, style: str | Path | None = None) -> None:
    """Choose for every later chart, here and in any notebook that this process starts.

    `width` is in inches. `style` is "matplotlibrc" for your own, or the name or file of a Matplotlib style.
    """
    chosen = present({"dpi": dpi, "width": width, "style": style})
    if style and Path(style).is_file():
        chosen["style"] = Path(style).resolve()  # notebooks run in other folders
    variables = {f"HSDDP_FIGURE_{name.upper()}": str(value) for name, value in chosen.items()}
    _style(os.environ | variables)
    _width(os.environ | variables)
    os.environ.update(variables)


def _width(variables: Any = os.environ) -> float | None:
    width = variables.get("HSDDP_FIGURE_WIDTH")
    return read("the figures' width in inches", width, INCHES) if width else None


def _style(variables: Any = os.environ) -> list[Any]:
    """Layers of Matplotlib settings. The first hides the user's matplotlibrc."""
    own: dict[Any, Any] = {}
    if name := variables.get("HSDDP_FIGURE_STYLE"):
        path = matplotlib.matplotlib_fname() if name == "matplotlibrc" else name
        if name in matplotlib.style.library:
            own.update(matplotlib.style.library[name])
        elif Path(path).is_file():
            try:
                own.update(matplotlib.rc_params_from_file(path, fail_on_error=True, use_default_template=False))
            except (ValueError, OSError) as error:
                raise InputError(f"{path} is not a Matplotlib style: {error}") from None
        else:
            raise unknown("figure style or file", name, ["matplotlibrc", *matplotlib.style.available])
    own.pop("backend", None)
    if dpi := variables.get("HSDDP_FIGURE_DPI"):
        own["figure.dpi"] = own["savefig.dpi"] = read("the figures' dpi", dpi, DPI)
    return ["default", HOUSE | own | IN_ANY_STYLE]


@dataclass(repr=False)
class Chart:
    figure: Figure
    data: pd.DataFrame
    caption: str
    style: list[Any] = field(default_factory=_style)
    width: float | None = field(default_factory=_width)

    def __repr__(self) -> str:
        return self.caption

    @cached_property
    def _shown(self) -> Figure:
        if engine := self.figure.get_layout_engine():
            engine.execute(self.figure)
        return _resized(self.figure, self.width, self.figure.get_figheight()) if self.width else self.figure

    @cached_property
    def png(self) -> bytes:
        with matplotlib.style.context(self.style):
            return _png(self._shown)

    def _repr_png_(self) -> bytes:
        return self.png

    def files(self, name: str, dpi: float | None = None, size: tuple[float, float] | None = None) -> dict[str, bytes]:
        """The same bytes on every run: no dates or version stamps."""
        if dpi is not None:
            dpi = read("dpi", dpi, DPI)
        with matplotlib.style.context(self.style):
            figure = self._shown
            if size is not None:
                figure = _resized(self.figure, *_size(size), dpi)
            png = self.png if dpi is None and size is None else _png(figure, dpi)
            pdf = _saved(figure, format="pdf", dpi=dpi, metadata=dict.fromkeys(["CreationDate", "Creator", "Producer"]))
        return {f"{name}.png": png, f"{name}.pdf": pdf, f"{name}.csv": csv_bytes(self.data)}

    def save(self, stem: str | Path, *, dpi: float | None = None, size: tuple[float, float] | None = None) -> None:
        """Write `stem`.png, `stem`.pdf and `stem`.csv. `size` is (width, height) in inches."""
        for name, content in self.files(re.sub(r"\.(png|pdf|csv)$", "", str(stem)), dpi, size).items():
            write_whole(Path(name), content)


def styled(draw: Callable[P, Chart]) -> Callable[P, Chart]:
    @wraps(draw)
    def in_style(*args: P.args, **kwargs: P.kwargs) -> Chart:
        with matplotlib.style.context(_style()):
            return draw(*args, **kwargs)

    return in_style


def _size(size: Any) -> tuple[float, float]:
    if not isinstance(size, tuple | list) or len(size) != 2:
        raise InputError(f"size must be (width, height) in inches, not {size!r}")
    return read("size's width in inches", size[0], INCHES), read("size's height in inches", size[1], INCHES)


def _saved(figure: Figure, **options: Any) -> bytes:
    """Of a figure that is laid out. With its engine, Matplotlib would lay it out again and draw everything twice."""
    engine, buffer = figure.get_layout_engine(), io.BytesIO()
    figure.set_layout_engine(None)
    try:
        figure.savefig(buffer, **options)
    finally:
        figure.set_layout_engine(engine)
    return buffer.getvalue()


def _png(figure: Figure, dpi: float | None = None) -> bytes:
    return _saved(figure, format="png", dpi=dpi, metadata={"Software": None})


def _resized(original: Figure, width: float, height: float, dpi: float | None = None) -> Figure:
    """A copy at another size. Its text shrinks only as far as it must, to fit as well as the original's.

    Centre a label on a bar with `text`: those of `bar_label(label_type="center")` stay tied to the original's bars.
    """
    allowed = len(collisions(copy.deepcopy(original)))
    for scale in (1, 0.9, 0.8, 0.7, 0.6, 0.5):
        figure = copy.deepcopy(original)
        figure.set(size_inches=(width, height), dpi=dpi or original.dpi)  # small text's width varies with dpi
        for text in figure.findobj(Text):
            text.set_fontsize(max(scale * float(text.get_fontsize()), SMALLEST_TEXT))
        with warnings.catch_warnings(action="ignore"):  # of a layout that fails, which the collisions show too
            if len(collisions(figure)) <= allowed:
                return figure
    raise InputError(f"this figure's labels do not fit {width:g} by {height:g} inches: choose a larger size")


def collisions(figure: Figure) -> list[str]:
    """Lay a figure out, and give the labels that overlap another or leave the page."""
    texts = figure.findobj(Text)
    for text in texts:
        text.stale = True
    figure.draw_without_rendering()  # those that stay stale, such as ticks out of range, are not drawn
    drawn = [text for text in texts if not text.stale and text.get_text()]
    boxes = [text.get_window_extent() for text in drawn]
    page = figure.bbox.padded(1)
    return [
        text.get_text()
        for text, box in zip(drawn, boxes, strict=True)
        if box.count_overlaps(boxes) > 1 or not all(page.contains(x, y) for x, y in box.corners())
    ]
