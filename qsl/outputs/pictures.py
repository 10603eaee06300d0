"""Figures as outputs."""

from __future__ import annotations

import io
from pathlib import Path
from typing import TYPE_CHECKING

from qsl.errors import Error
from qsl.outputs.files import Output

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Picture(Output):
    """An output in the format that its name's ending gives, or PNG if it has none."""

    def __init__(self, path: str | Path, kind: str, *, overwrite: bool = False) -> None:
        from matplotlib.backend_bases import FigureCanvasBase

        self._format = Path(path).suffix[1:].lower() or "png"
        if self._format not in FigureCanvasBase.get_supported_filetypes():
            raise Error(
                f"cannot draw {path}: the format {self._format} is not supported; use png, svg or pdf"
            )
        super().__init__(path, kind, overwrite=overwrite)

    def save(self, figure: Figure) -> None:
        content = io.BytesIO()
        try:
            figure.savefig(content, dpi=90, format=self._format)
        except (ValueError, RuntimeError) as error:
            raise Error(f"cannot draw {self.path}: {error}") from None
        self.write(content.getvalue())
