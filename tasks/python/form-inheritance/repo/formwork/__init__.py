from .checks import check
from .describe import describe
from .fields import Choice, Integer, Invalid, Text
from .form import Form

__all__ = ["Choice", "Form", "Integer", "Invalid", "Text", "check", "describe"]
