from .punches import PunchError
from .sheet import timesheet

__all__ = ["PunchError", "timesheet"]
