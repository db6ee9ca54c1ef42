"""Which sheet holds the table, and its rows under the header."""

import re
from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from pettk.api import Description, Grid, InputError, Sheet, Source, counted, fold, suggest
from pettk_plugins.formats.layout import HEAD, NUMBER, Layout, Row, find_layout, find_units

_TOTAL = re.compile(r"(grand )?totals?:?|sum:?|summe:?|gesamt:?|average:?|mean:?")
_BLOCK_CELLS = 100_000


def find_table(sheets: Sequence[Sheet], source: Source) -> Grid:
    sheet, options = _choose(sheets, source), source.options
    text = sheet.delimiter is not None
    rows = _filled(sheet, source) if text else iter(_padded(_filled(sheet, source), source))
    head = list(islice(rows, HEAD))
    layout = find_layout(head, options.header, source.expected, source.name)
    unit, width = "line" if text else "row", len(layout.header)
    if sheet.size is not None:
        source.check_size(rows=sheet.size - sum(number < layout.start for number, _ in head), columns=width)
    if text and width == 1 and options.delimiter is None and _splits([cells[0] for _, cells in head]):
        raise InputError(
            f"{source.name} seems to have one column; name what separates its cells with --delimiter, "
            "or give --delimiter , if it has only one"
        )
    below = [row for row in head if row[0] >= layout.start]
    if units := layout.depth and find_units([cells for _, cells in below]):
        source.warn(f"{unit} {below[0][0]} of {source.name} holds units and was left out")
        layout = replace(layout, start=below[0][0] + 1)
    if layout.titles:
        skipped = counted(layout.titles, unit)
        source.warn(f"{skipped} above the table in {source.name} skipped; if that is wrong, give --header")
    if layout.depth > 1:
        read_as = f"a survey export, with {counted(layout.depth, unit)} of header"
        source.warn(f"{source.name} was read as {read_as}; if that is wrong, give --header")
    if not layout.depth and options.header is None:
        named = "its columns are named column1, column2, ..."
        source.warn(f"{source.name} seems to have no header, so {named}; if it has one, give --header")
    # A column of text is kept as a few long strings, which take about the room that the file does.
    blocks: list[list[Any]] = [[] for _ in range(width)]
    lines, body = array("q"), _body(chain(head, rows), layout, source, unit)
    while block := list(islice(body, max(32, _BLOCK_CELLS // width))):
        lines.extend(number for number, _ in block)
        for parts, cells in zip(blocks, zip(*(cells for _, cells in block), strict=True), strict=True):
            parts.append("\0".join(cells) if text else cells)
    descriptions = dict(sheet.descriptions())
    for j, word in (units or {}).items():
        descriptions[j] = replace(descriptions.get(j, Description()), unit=f"# {word}")
    return Grid(
        header=layout.header,
        column=lambda j: "\0".join(blocks[j]) if text else chain(*blocks[j]),
        lines=lines,
        delimiter=sheet.delimiter,
        headless=not layout.depth,
        descriptions=descriptions,
    )


def _splits(lines: list[str]) -> bool:
    """Whether some other character stands as often in nearly every line as in the first, or the lines are no text."""
    marks = set(re.findall(r"[^\w.-]", lines[0].strip()))
    alike = (sum(line.strip().count(mark) == lines[0].strip().count(mark) for line in lines) for mark in marks)
    return any(count > 0.9 * len(lines) for count in alike) or not lines[0].isprintable()


def _blank(cells: Sequence[Any]) -> bool:
    return not any(str(cell).strip() for cell in cells)


def _filled(sheet: Sheet, source: Source) -> Iterator[Row]:
    for count, row in enumerate(row for row in sheet.rows if not _blank(row[1])):
        if count < HEAD or not count % 64:
            source.check_size(rows=count - HEAD, columns=len(row[1]))
        yield row


def _padded(rows: Iterable[Row], source: Source) -> list[Row]:
    held = list(rows)
    width = max((len(cells) for _, cells in held), default=0)
    source.check_size(rows=len(held) - HEAD, columns=width)
    return [(number, [*cells, *[""] * (width - len(cells))]) for number, cells in held]


def _body(rows: Iterable[Row], layout: Layout, source: Source, unit: str) -> Iterator[Row]:
    """The rows of data, each as wide as the header, without repeated headers or a last row of totals."""
    header, width = layout.header, len(layout.header)
    # A header of numbers could equal a real row.
    worded = any(cell and not NUMBER.fullmatch(cell) for cell in header)
    last: Row | None = None
    labels: list[str] = []
    repeats = 0
    for number, cells in rows:
        if number < layout.start:
            continue
        if len(cells) != width:
            # A row may differ from the header only by the empty cells that end nearly every row.
            if not (len(cells) == layout.usual_width and _blank(cells[width:]) and _blank(header[len(cells) :])):
                raise InputError(
                    f"{source.name}, {unit} {number}: {counted(len(cells), 'cell')} where the table has {width}; "
                    f"mend that {unit}, or check --delimiter and --header"
                )
            cells = [*cells[:width], *[""] * (width - len(cells))]
        if worded and cells == header:
            repeats += 1
            continue
        if last is not None:
            if len(labels) < HEAD:
                labels.append(fold(str(last[1][0])))
            yield last
        last = number, cells
    if last is not None:
        filled = [text for cell in last[1] if (text := str(cell).strip())]
        # Where "total" also starts one of the first rows, it is a category.
        named = _TOTAL.fullmatch(fold(filled[0])) and fold(filled[0]) not in labels
        if named and sum(not NUMBER.fullmatch(text) for text in filled) == 1:
            source.warn(f"{unit} {last[0]} of {source.name} holds totals and was left out")
        else:
            yield last
    if repeats:
        source.warn(f"the header of {source.name} is repeated in {counted(repeats, 'row')}, left out")


def _choose(sheets: Sequence[Sheet], source: Source) -> Sheet:
    titles, name, options = [sheet.title for sheet in sheets], source.name, source.options
    if options.sheet is not None and any(titles):
        for sheet in sheets:
            if fold(sheet.title) == fold(options.sheet):
                return sheet
        raise InputError(f"{name} has no sheet {options.sheet!r}; {suggest(options.sheet, titles)}")
    if len(sheets) == 1:
        return sheets[0]
    ranked = [_ranked(sheet, source) for sheet in sheets]
    ranks = [rank for rank, _ in ranked]
    best = [sheet for rank, sheet in ranked if rank == max(ranks)]
    if len(best) == 1:
        return best[0]
    listed = ", ".join(repr(sheet.title) for sheet in best)
    if options.target is not None and not max(ranks)[1]:
        raise InputError(
            f"no sheet of {name} has a column {options.target!r}; check --target, or give --sheet: {listed}"
        )
    raise InputError(f"several sheets of {name} could be the table; choose with --sheet: {listed}")


def _ranked(sheet: Sheet, source: Source) -> tuple[tuple[bool, ...], Sheet]:
    """Best is the target in the header; a codebook has it too, but further down."""
    rows = _filled(sheet, source)
    head = _padded(islice(rows, 30), source)
    sheet = replace(sheet, rows=chain(head, rows))
    if len(head) < 2 or len(head[0][1]) < 2:
        return (False,) * 4, sheet
    target = fold(source.options.target or "\0")
    header = find_layout(head, None, (), source.name).header
    anywhere = any(fold(str(cell)) == target for _, cells in head for cell in cells)
    return (target in map(fold, header), anywhere, True, not sheet.hidden), sheet
