"""Spreadsheets as XML."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Literal, Self

from pydantic import Field, NonNegativeInt, model_validator
from python_calamine import CalamineWorkbook, SheetVisibleEnum

from paperway.core.body import Body
from paperway.core.context import Context
from paperway.core.document import XML, Document
from paperway.core.errors import DocumentError
from paperway.core.stage import Stage
from paperway.core.templates import Template
from paperway.stages import markup
from paperway.stages.flat import records, table
from paperway.stages.sheets.workbook import KINDS, opened, rows

_TEXT = {kind: write for kind, (_, write) in KINDS.items()}
# As a spreadsheet program writes them into CSV.
_CSV_TEXT = _TEXT | {bool: lambda value: "TRUE" if value else "FALSE"}


class XlsToXml(Stage):
    """Convert an xls, xlsx or ods workbook to XML. Formulas give their stored results, and dates ISO 8601."""

    mode: Literal["workbook", "rows"] = "workbook"
    """`workbook` gives `/workbook/sheet/row/cell`. `rows` gives `/rows/row/COLUMN`, as FlatToXml does."""

    sheet: str | None = None
    """A sheet's name, or its number from 1. By default all; for `rows`, the only visible one with values."""

    skip_lines: NonNegativeInt | None = None
    """For `rows`, the number of rows above the header, such as a title."""

    columns: list[str] = Field(default_factory=list)
    """For `rows`, the columns' names, if the sheet has no header."""

    attributes: dict[str, Template[str]] = Field(default_factory=dict)
    """Attributes to set on the result."""

    locale: str | None = None
    """Accepted from Babeldoc projects, and without effect: numbers and dates have one form everywhere."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.mode != "rows" and (self.columns or self.skip_lines):
            raise ValueError('"columns" and "skipLines" need "mode: rows"')
        return self

    def advice(self) -> Iterable[tuple[str, str]]:
        if self.locale:
            yield "locale", '"locale" has no effect: numbers have a decimal point, and dates are ISO 8601.'

    def process(self, document: Document, context: Context) -> Document:
        with opened(document) as workbook:
            body = self._rows(workbook) if self.mode == "rows" else self._workbook(workbook)
        result = Document(body, XML, "utf-8", document.attributes, document.attachments)
        return result.with_attributes(
            {key: it.render(document, context) for key, it in self.attributes.items()}
        )

    def _chosen(self, names: list[str]) -> list[int]:
        if self.sheet is None:
            return list(range(len(names)))
        folded = [name.strip().casefold() for name in names]
        if self.sheet.strip().casefold() in folded:
            return [folded.index(self.sheet.strip().casefold())]
        if self.sheet.isdecimal() and 0 < int(self.sheet) <= len(names):
            return [int(self.sheet) - 1]
        raise DocumentError(
            f'there is no sheet "{self.sheet}". There are: {", ".join(names)}.', kind="no-match"
        )

    def _workbook(self, workbook: CalamineWorkbook) -> Body:
        names = workbook.sheet_names
        chosen = self._chosen(names)
        output = records.Output("workbook", attributes=f' number-of-sheets="{len(chosen)}"')
        for index in chosen:
            if match := markup.FORBIDDEN.search(names[index]):
                raise markup.unfit(f"the name of sheet {index + 1}", match[0])
            output.start(f'sheet "{names[index]}", row')
            output.tag(f'<sheet sheet-name={markup.quoted(names[index])} sheet-number="{index + 1}">\n')
            for number, left, cells in rows(workbook, index):
                while cells[-1] == "":
                    cells.pop()
                cells = [""] * left + cells if left else cells
                template, letters = _cells(tuple(map(type, cells)))
                values = [it if type(it) is str else _TEXT[type(it)](it) for it in cells]
                output.add(f'<row row-number="{number}">{template}', letters, number, values)
            output.tag("</sheet>\n")
        return output.finish()

    def _rows(self, workbook: CalamineWorkbook) -> Body:
        sheets, chosen = workbook.sheets_metadata, self._chosen(workbook.sheet_names)
        if len(chosen) > 1:
            visible = [index for index in chosen if sheets[index].visible == SheetVisibleEnum.Visible]
            chosen = [index for index in visible if len(visible) == 1 or next(rows(workbook, index), None)]
        if len(chosen) > 1:
            names = ", ".join(sheets[index].name for index in chosen)
            raise DocumentError(f'several sheets hold values: {names}. Set "sheet".', kind="many-matches")
        found = self._records(workbook, chosen)
        if self.columns:
            fitted = table.fitted(found, len(self.columns), '"columns" has', True, "row")
            return records.write(markup.element_names(self.columns), fitted, unit="row")
        return records.write(*table.headed(found, self.skip_lines, 0, True, "row"), unit="row")

    def _records(self, workbook: CalamineWorkbook, chosen: list[int]) -> Iterator[records.Record]:
        skipped = self.skip_lines or 0
        for index in chosen:
            for number, left, cells in rows(workbook, index):
                # A header may start in any column, but `columns` counts from A.
                cells = [""] * left + cells if self.columns else cells
                values = [it if type(it) is str else _CSV_TEXT[type(it)](it) for it in cells]
                if number > skipped and (values[0].strip() or table.filled_width(values)):
                    yield number, values


@lru_cache(maxsize=128)
def _cells(kinds: tuple[type, ...]) -> tuple[str, list[str]]:
    """The template for the rest of a row with these types of cell, and its columns' letters."""
    letters = [_letters(number) for number in range(1, len(kinds) + 1)]
    cells = (
        f'<cell cell-number="{number}" cell-column="{letter}" type="{KINDS[kind][0]}">%s</cell>'
        for number, (letter, kind) in enumerate(zip(letters, kinds, strict=True), 1)
    )
    return f"{''.join(cells)}</row>\n", letters


def _letters(number: int) -> str:
    return _letters((number - 1) // 26) + chr(97 + (number - 1) % 26) if number else ""
