"""Verdicts on many logs, as an HTML page or as JUnit XML. Libraries are imported only to write them."""

from qsl.report.junit import junit_xml
from qsl.report.page import html_page, illustrated
from qsl.report.verdicts import Verdict, measured, tally, visible

__all__ = [
    "Verdict",
    "html_page",
    "illustrated",
    "junit_xml",
    "measured",
    "tally",
    "visible",
]
