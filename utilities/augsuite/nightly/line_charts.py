"""The look of the nightly workbook's charts."""

from __future__ import annotations

from openpyxl.chart import BarChart, LineChart, Reference
from openpyxl.chart.axis import ChartLines
from openpyxl.chart.shapes import GraphicalProperties
from openpyxl.chart.text import RichText
from openpyxl.drawing.line import LineProperties
from openpyxl.drawing.text import CharacterProperties, Paragraph, ParagraphProperties, RichTextProperties


def make(title: str, values: Reference, ink: str, number_format: str) -> LineChart:
    """Chart a column, whose first cell is its heading."""
    chart = LineChart()
    chart.add_data(values, titles_from_data=True)
    chart.title, chart.legend, chart.width, chart.height = title, None, 16, 7.6
    chart.title.overlay = False  # type: ignore[union-attr]  # the text has become a Title
    chart.title.tx.rich.p[0].pPr = _lettering(1100)  # type: ignore[union-attr]
    (series,) = chart.series
    series.smooth = False
    series.graphicalProperties = GraphicalProperties(ln=LineProperties(solidFill=ink, w=19050))
    series.marker.symbol, series.marker.size = "circle", 4
    series.marker.graphicalProperties = GraphicalProperties(solidFill=ink, ln=LineProperties(solidFill=ink))
    across, up = chart.x_axis, chart.y_axis
    up.majorGridlines = ChartLines(GraphicalProperties(ln=LineProperties(solidFill="E5E5E5")))
    up.number_format = number_format
    across.delete = up.delete = False
    across.tickLblPos = "low"
    across.txPr = RichText(RichTextProperties(rot=-30 * 60000), p=[Paragraph(pPr=_lettering(800))])
    return chart


def add_bands(chart: LineChart, values: Reference) -> None:
    """Draw a column of heights as pale red bands, on the chart's own axes."""
    bands = BarChart(gapWidth=0)
    bands.add_data(values, titles_from_data=True)
    bands.series[0].graphicalProperties = GraphicalProperties(solidFill="F4A6AE", ln=LineProperties(noFill=True))
    chart += bands


def _lettering(hundredths_of_points: int) -> ParagraphProperties:
    return ParagraphProperties(defRPr=CharacterProperties(sz=hundredths_of_points))
