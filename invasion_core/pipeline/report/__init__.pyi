from .making import Report, check_report_outputs, make_report

__all__ = ["Report", "check_report_outputs", "make_report"]
