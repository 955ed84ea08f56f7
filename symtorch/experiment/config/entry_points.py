"""Classes that a config names."""

from importlib import import_module
from operator import attrgetter
from typing import Any

from pydantic import Field, field_validator

from symtorch.environments import signature_of
from symtorch.settings import Settings


class EntryPoint(Settings):
    """A class as `module:Name`, with its arguments, as in Gymnasium's `WrapperSpec`."""

    entry_point: str
    kwargs: dict[str, Any] = Field(default_factory=dict)
    name: str | None = None

    @field_validator("entry_point", mode="before")
    @classmethod
    def _name_the_class(cls, named: Any) -> Any:
        named = f"{named.__module__}:{named.__qualname__}" if isinstance(named, type) else named
        if isinstance(named, str) and (named.count(":") != 1 or "<locals>" in named):
            raise ValueError(f"write `module:Class`, for a class at a module's top, not {named!r}")
        return named

    @field_validator("kwargs", mode="before")
    @classmethod
    def _none_is_empty(cls, kwargs: Any) -> Any:
        return {} if kwargs is None else kwargs

    def build(self, base: type, *arguments: Any, **offered: Any) -> Any:
        """Call the class, which must be a `base`, with what it asks for of the `offered`."""
        found = self._find()
        if not (isinstance(found, type) and issubclass(found, base)):
            raise ValueError(f"{self.entry_point} is not a subclass of {base.__name__}")
        signature = signature_of(found)
        kwargs = {k: v for k, v in offered.items() if k in signature.parameters} | self.kwargs
        try:
            signature.bind(*arguments, **kwargs)
        except TypeError as error:
            raise ValueError(f"the kwargs do not fit {self.entry_point}: {error}") from None
        return found(*arguments, **kwargs)

    def _find(self) -> Any:
        module, name = self.entry_point.split(":")
        try:
            return attrgetter(name)(import_module(module))
        except (ImportError, AttributeError) as error:
            raise ValueError(
                f"cannot find {self.entry_point}: {error}. Its module must be installed, or lie in "
                "the working directory"
            ) from None
