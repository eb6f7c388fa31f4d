"""`report` and `cluster`: from outlines or scores, through a sample and its statistics, to a page or to labels."""

from typing import TYPE_CHECKING

from invasion_core.lazy import lazy_attributes

if TYPE_CHECKING:
    from invasion_core.pipeline.report.making import Report, check_report_outputs, make_report

__all__ = ["Report", "check_report_outputs", "make_report"]

# Loaded on first use, since `cluster` needs no matplotlib.
__getattr__ = lazy_attributes(__name__, dict.fromkeys(__all__, "making"))
