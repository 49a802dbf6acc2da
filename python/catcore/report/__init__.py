"""A report is one HTML file with no scripts and no outside resources, built from sections."""

from catcore.report.page import Finding, Section, page

__all__ = ["Finding", "Section", "page"]
