"""Messages for the invalid parameters of a page's URL."""

from pydantic import ValidationError

_MAX_MESSAGE_COUNT = 5
_YEAR_FIELDS = {"year_min": "From year", "year_max": "To year"}
#: What each type of pydantic error requires of the value, formatted with the error's context.
_REQUIREMENTS = {
    "int_parsing": "must be a whole number",
    "float_parsing": "must be a number",
    "bool_parsing": "must be true or false",
    "greater_than_equal": "must be at least {ge}",
    "less_than_equal": "must be at most {le}",
    "literal_error": "must be {expected}",
    "string_too_long": "must have at most {max_length} characters",
    "too_long": "must have at most {max_length} values",
}


def describe_invalid_parameters(error: ValidationError) -> dict[str, str]:
    """Return one sentence for each invalid parameter in `error`, keyed by its name."""
    messages = {}
    for detail in error.errors()[:_MAX_MESSAGE_COUNT]:
        name = str(detail["loc"][0])
        if name in _YEAR_FIELDS:
            messages[name] = f"“{_YEAR_FIELDS[name]}” must be a year of four digits, such as 2020."
        else:
            requirement = _REQUIREMENTS.get(detail["type"], "has an invalid value")
            messages[name] = f"The parameter {name} {requirement.format(**detail.get('ctx', {}))}."
    return messages
