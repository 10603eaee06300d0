"""Verdicts on many logs, as an HTML page or as JUnit XML. Libraries are imported only to write them."""

from qsl.report.junit import JUNIT_START, junit_xml
from qsl.report.page import PAGE_START, html_page, illustrated
from qsl.report.verdicts import Verdict, tally, visible

__all__ = [
    "JUNIT_START",
    "PAGE_START",
    "Verdict",
    "html_page",
    "illustrated",
    "junit_xml",
    "tally",
    "visible",
]
