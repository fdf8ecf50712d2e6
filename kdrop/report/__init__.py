"""One self-contained HTML page for a run or a comparison."""

from kdrop.report._page import write_report

__all__ = ["write_report"]
