from .making import Report as Report, check_report_outputs as check_report_outputs, make_report as make_report
