"""Figures as SVG, PDF or PNG. The same figure always gives the same bytes."""

import io
import warnings
from typing import Any

from bench.display.blocks import Figure

FORMATS: dict[str, dict[str, None]] = {
    "svg": {"Date": None, "Creator": None},
    "pdf": {"CreationDate": None, "Creator": None, "Producer": None},
    "png": {"Software": None},
}
"""Each with the metadata that it leaves out."""

_STYLE: Any = {
    "font.size": 8.5,
    "axes.titlesize": 9,
    "text.parse_math": False,
    "text.usetex": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "bench",
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e6e9ed",
    "legend.frameon": False,
}


def drawn(figure: Figure, format: str = "svg") -> bytes:
    import matplotlib
    import matplotlib.figure

    output = io.BytesIO()
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        if format == "svg":  # the viewer's fonts set its text, so a glyph that matplotlib's own lack is no fault
            warnings.simplefilter("ignore")
        canvas = matplotlib.figure.Figure(figure.inches, layout="constrained")
        figure.draw(canvas)
        canvas.savefig(output, format=format, dpi=100 if format == "svg" else 300, metadata=FORMATS[format])
    return output.getvalue()
