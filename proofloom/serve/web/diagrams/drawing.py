"""Lays out a diagram on a grid, and draws it as MathML over an SVG image.

Points are complex numbers in em, with the imaginary axis pointing down. The server cannot measure
text, so sizes are estimates: an error changes only the gaps between cells and arrows.
"""

import cmath
import math
import unicodedata
from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import NamedTuple
from xml.etree.ElementTree import Element

from markupsafe import Markup

from proofloom.serve.web.diagrams.model import ON_SHAFT, Arrow, Diagram, Label, Position, Tip
from proofloom.serve.web.elements import parse_html
from proofloom.serve.web.tokens import Token, UnsupportedLatexError

MathRenderer = Callable[[list[Token]], Markup]

_COLUMN_GAP, _ROW_GAP, _CELL_PADDING, _LABEL_PADDING = 2.6, 2.3, 0.35, 0.15
_SCRIPT_SCALE, _LINE_HEIGHT = 0.75, 1.1
_MAX_BEND_DEGREES = 60
#: The strokes of each tip, for an arrow that points along the real axis and ends at 0.
_TIP_STROKES: dict[Tip, list[list[complex]]] = {
    "": [],
    "arrow": [[-0.3 - 0.22j, 0, -0.3 + 0.22j]],
    "double": [[-0.3 - 0.22j, 0, -0.3 + 0.22j], [-0.52 - 0.22j, -0.22, -0.52 + 0.22j]],
    "bar": [[-0.22j, 0.22j]],
    "tail": [[0.25 - 0.22j, 0, 0.25 + 0.22j]],
    "hook": [[0, 0.12 + 0.04j, 0.17 + 0.15j, 0.12 + 0.26j, 0.3j]],
}


class _Box(NamedTuple):
    html: Markup
    size: complex
    """The width and height."""

    def get_edge_distance(self, direction: complex, padding: float) -> float:
        """Return the distance from the centre to the padded edge, along the unit `direction`."""
        return min(
            (length / 2 + padding) / max(abs(component), 1e-9)
            for length, component in (
                (self.size.real, direction.real),
                (self.size.imag, direction.imag),
            )
        )


_EMPTY_BOX = _Box(Markup(), 0)


def _estimate_size(element: Element) -> complex:
    sizes = [_estimate_size(child) for child in element]
    widths, heights = [size.real for size in sizes], [size.imag for size in sizes]
    if element.tag in ("msub", "msup", "msubsup"):
        return complex(widths[0] + _SCRIPT_SCALE * max(widths[1:]), heights[0] + 0.15)
    if element.tag in ("munder", "mover", "munderover", "mfrac"):
        return complex(max(widths), heights[0] + 0.4 * sum(heights[1:]))
    if element.tag == "mtable":
        return complex(max(widths, default=0) + 1, sum(heights))
    width = sum(map(_estimate_character_width, element.text or "")) + sum(widths)
    return complex(width, max(heights, default=_LINE_HEIGHT))


def _estimate_character_width(character: str) -> float:
    if unicodedata.east_asian_width(character) == "W":
        return 1
    category = unicodedata.category(character)
    return {"Sm": 1.1, "Lu": 0.72, "Ps": 0.38, "Pe": 0.38, "Mn": 0}.get(category, 0.52)


def _format_point(point: complex) -> str:
    return f"{point.real:.2f} {point.imag:.2f}"


class _Canvas:
    def __init__(self, diagram: Diagram, render_math: MathRenderer) -> None:
        self._diagram, self._render_math = diagram, render_math
        self._cells = {
            position: self._build_box(tokens, 1) if set(map(str, tokens)) - {" "} else _EMPTY_BOX
            for position, tokens in diagram.cells.items()
        }
        self._labels = {
            id(label): self._build_box(label.tokens, _SCRIPT_SCALE if arrow.shaft else 1)
            for arrow in diagram.arrows
            for label in arrow.labels
        }
        last_row, last_column = map(max, zip(*diagram.cells, strict=True))
        for arrow in diagram.arrows:
            for row, column in (arrow.source, arrow.target):
                if not (0 <= row <= last_row and 0 <= column <= last_column):
                    raise UnsupportedLatexError
                self._cells.setdefault((row, column), _EMPTY_BOX)
        self._columns, self._rows = self._compute_centres(1), self._compute_centres(0)
        self._paths: list[Markup] = []
        self._placed_boxes: list[tuple[_Box, complex, str]] = []
        """Each box, with its centre and its further styles."""
        self._extreme_points = [0j]

    def _build_box(self, tokens: list[Token], scale: float) -> _Box:
        html = self._render_math(tokens if scale == 1 else [r"\scriptstyle", " ", *tokens])
        return _Box(html, scale * _estimate_size(parse_html(html)))

    def _compute_centres(self, axis: int) -> list[float]:
        """Return the coordinates of the centres of the rows (`axis` 0) or columns (`axis` 1)."""
        count = 1 + max(position[axis] for position in self._cells)
        sizes, gaps = [0.0] * count, [_COLUMN_GAP if axis else _ROW_GAP] * count
        for position, box in self._cells.items():
            size = box.size.real if axis else box.size.imag
            sizes[position[axis]] = max(sizes[position[axis]], size)
        for arrow in self._diagram.arrows if axis else ():
            first, last = sorted((arrow.source[1], arrow.target[1]))
            for label in arrow.labels:
                width = self._labels[id(label)].size.real + 1.5
                for column in range(first, last):
                    gaps[column] = max(gaps[column], width / (last - first))
        steps = ((sizes[i] + sizes[i + 1]) / 2 + gaps[i] for i in range(count - 1))
        return list(accumulate(steps, initial=0.0))

    def _get_centre(self, position: Position) -> complex:
        return complex(self._columns[position[1]], self._rows[position[0]])

    def _place_box(self, box: _Box, centre: complex, style: str = "") -> None:
        self._placed_boxes.append((box, centre, style))
        self._extreme_points += [centre - box.size / 2, centre + box.size / 2]

    def _draw_arrow(self, arrow: Arrow) -> None:
        start, end = self._get_centre(arrow.source), self._get_centre(arrow.target)
        if start == end:
            raise UnsupportedLatexError
        direction = (end - start) / abs(end - start)
        bend = math.radians(max(-_MAX_BEND_DEGREES, min(arrow.bend_degrees, _MAX_BEND_DEGREES)))
        outgoing, incoming = direction * cmath.rect(1, -bend), direction * cmath.rect(1, bend)
        offset = arrow.offset - 1j * direction * arrow.shift
        start += outgoing * self._cells[arrow.source].get_edge_distance(outgoing, _CELL_PADDING)
        end -= incoming * self._cells[arrow.target].get_edge_distance(incoming, _CELL_PADDING)
        start, end = start + offset, end + offset
        control = (start + end) / 2 - 0.5j * (end - start) * math.tan(bend)
        self._extreme_points += [start, end, (start + 2 * control + end) / 4]
        for shift in {"": [], "double": [-0.09, 0.09]}.get(arrow.shaft, [0]):
            # The two lines of a double shaft end at the sides of the tip.
            first = start + outgoing * (1j * shift + 1.4 * abs(shift) * bool(arrow.tail))
            last = end + incoming * (1j * shift - 1.4 * abs(shift) * bool(arrow.head))
            points = map(_format_point, (first, control + 1j * direction * shift, last))
            self._add_path("M{}Q{} {}".format(*points), arrow.shaft)
        for tip, point, heading in ((arrow.tail, start, -outgoing), (arrow.head, end, incoming)):
            for stroke in _TIP_STROKES[tip]:
                self._add_path("M" + "L".join(_format_point(point + p * heading) for p in stroke))
        for label in arrow.labels:
            t = label.fraction
            point = (1 - t) ** 2 * start + 2 * t * (1 - t) * control + t**2 * end
            self._draw_label(label, point, direction)

    def _draw_label(self, label: Label, point: complex, direction: complex) -> None:
        box, normal = self._labels[id(label)], -1j * direction
        style = "background:var(--backdrop);" * (label.side == ON_SHAFT)
        extent = abs(normal.real) * box.size.real + abs(normal.imag) * box.size.imag
        if label.is_sloped:
            # TikZ turns a sloped label by at most a right angle, to keep it upright.
            upright = -direction if direction.real < 0 else direction
            style += f"rotate:{math.degrees(cmath.phase(upright)):.0f}deg;"
            extent = box.size.imag
        self._place_box(box, point + label.side * normal * (extent / 2 + _LABEL_PADDING), style)

    def _add_path(self, data: str, shaft: str = "solid") -> None:
        self._paths.append(Markup('<path class="{}" d="{}"/>').format(shaft, data))

    def _iter_box_elements(self, origin: complex) -> Iterator[Markup]:
        template = Markup('<span style="left:{:.2f}em;top:{:.2f}em;{}">{}</span>')
        for box, centre, style in self._placed_boxes:
            yield template.format((centre - origin).real, (centre - origin).imag, style, box.html)

    def render(self) -> Markup:
        for position, box in self._cells.items():
            if box.html:
                self._place_box(box, self._get_centre(position))
        for arrow in self._diagram.arrows:
            self._draw_arrow(arrow)
        xs, ys = zip(*((point.real, point.imag) for point in self._extreme_points), strict=True)
        margin = 0.5 + 0.3j
        origin = complex(min(xs), min(ys)) - margin
        size = complex(max(xs), max(ys)) + margin - origin
        return Markup(
            '<span class="diagram" style="width:{:.2f}em;height:{:.2f}em">{}'
            '<svg viewBox="{} {}" aria-hidden="true">{}</svg></span>'
        ).format(
            size.real,
            size.imag,
            Markup().join(self._iter_box_elements(origin)),
            _format_point(origin),
            _format_point(size),
            Markup().join(self._paths),
        )


def draw_diagram(diagram: Diagram, render_math: MathRenderer) -> Markup:
    """Return `diagram` as HTML, with its cells and labels rendered by `render_math`.

    Raise `UnsupportedLatexError` if an arrow is a loop, or ends outside the diagram.
    """
    return _Canvas(diagram, render_math).render()
