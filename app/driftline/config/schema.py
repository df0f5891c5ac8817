"""The base of every file's schema, and the field types that schemas share."""

from collections.abc import Callable
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, model_validator
from pydantic_core import PydanticCustomError

from driftline.config.names import check_class_name, check_name, plain_key, quoted, suggestion, tidy
from driftline.domain.errors import ConfigError

KEY_ERROR = "key"
"""The type of a validation error whose context names the `key` at fault."""


class Schema(BaseModel):
    """Refuses unknown keys. Keys ignore letter case, and a key with no value counts as absent."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, str_strip_whitespace=True
    )

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        known = [field.alias or name for name, field in cls.model_fields.items()]
        values = {}
        for typed, value in given.items():
            key = plain_key(typed)
            if key not in known:
                raise _key_error(typed, f"unknown key {quoted(typed)}. {suggestion(key, known)}")
            if key in values:
                raise _key_error(typed, f"the key {key!r} is given twice. Keep one of them.")
            values[key] = value
        return {key: value for key, value in values.items() if value is not None}


def _key_error(key: str, cause: str) -> PydanticCustomError:
    return PydanticCustomError(KEY_ERROR, "{cause}", {"key": key, "cause": cause})


def checked_by(check: Callable[[str], str]) -> AfterValidator:
    """A validator from a check that raises `ConfigError`, so that its message gets a line."""

    def validate(text: str) -> str:
        try:
            return check(tidy(text))
        except ConfigError as error:
            raise ValueError(str(error)) from None

    return AfterValidator(validate)


def named(what: str) -> AfterValidator:
    return checked_by(lambda name: check_name(name, what))


ANY_CASE = BeforeValidator(lambda word: word.strip().lower() if isinstance(word, str) else word)
"""For a `Literal` of lower-case words."""

ClassName = Annotated[str, checked_by(check_class_name)]

ONE_OR_MORE = BeforeValidator(lambda given: [given] if isinstance(given, str) else given)
"""For a list of texts, which may be written as a single one."""
