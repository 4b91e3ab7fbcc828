"""Times as Markdown tables and as a chart."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from compare.measure import Times
from servers.errors import HarnessError


@dataclass
class Table:
    """A row for each piece of work, and a column for each engine."""

    title: str
    rows: dict[str, Times] = field(default_factory=dict)
    # Engines' times also appear as multiples of Lakeway's.
    has_ratios: bool = True

    def markdown(self) -> str:
        columns = list(dict.fromkeys(name for row in self.rows.values() for name in row))
        lines = [[self.title, *columns], ["---", *["--:"] * len(columns)]]
        for label, row in self.rows.items():
            lines.append([label, *(self._cell(row, column) for column in columns)])
        return "\n".join(f"| {' | '.join(line)} |" for line in lines)

    def _cell(self, row: Times, column: str) -> str:
        if column not in row:
            return ""
        value = row[column]
        text = f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
        if self.has_ratios and column != "Lakeway" and "Lakeway" in row:
            ratio = value / row["Lakeway"]
            text += f" ({ratio:,.0f}x)" if ratio >= 10 else f" ({ratio:.2f}x)"
        return text


def write_section(page: Path, name: str, text: str) -> None:
    """Replaces what stands between `<!-- name -->` and the next `<!-- end -->`."""
    section = re.compile(f"<!-- {name} -->.*?<!-- end -->", re.DOTALL)
    changed, count = section.subn(f"<!-- {name} -->\n{text}\n<!-- end -->", page.read_text())
    if count != 1:
        raise HarnessError(f"{page} needs one section marked <!-- {name} -->")
    page.write_text(changed)


def write_chart(path: Path, rows: Mapping[str, Times]) -> None:
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "lakeway"})
    figure = Figure(figsize=(4.5 * len(rows), 2.6), layout="constrained")
    panels = figure.subplots(1, len(rows), squeeze=False)[0]
    for axes, (label, times) in zip(panels, rows.items(), strict=True):
        names = sorted(times, key=times.__getitem__, reverse=True)
        colours = ["#1f6feb" if name.startswith("Lakeway") else "#afb8c1" for name in names]
        axes.bar_label(axes.barh(names, [times[n] for n in names], color=colours), fmt=" %.1f s")
        axes.set_title(label)
        axes.set_xticks([])
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    figure.savefig(path, metadata={"Date": None, "Creator": None})
