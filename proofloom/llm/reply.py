"""Parses replies that contain a JSON object."""

from typing import TypeVar

from pydantic import BaseModel

ReplyModel = TypeVar("ReplyModel", bound=BaseModel)


def parse_json_reply(model_type: type[ReplyModel], text: str) -> ReplyModel:
    """Parse the JSON object in `text` as `model_type`, ignoring any surrounding fence or prose."""
    return model_type.model_validate_json(text[text.find("{") : text.rfind("}") + 1])
