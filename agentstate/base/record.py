"""An immutable record: a frozen dataclass at a hundredth of the import time."""

from __future__ import annotations

from agentstate.base import startup
from agentstate.base.startup import FrozenDict as FrozenDict

TYPE_CHECKING = False
if TYPE_CHECKING or not startup.is_hurried:
    from typing import Any, ClassVar, Self, dataclass_transform
else:

    def dataclass_transform(**_):
        return lambda cls: cls


class _Signature:
    """Shows `inspect.signature` and editors a record's fields, as a dataclass would."""

    def __get__(self, instance: object, owner: type[Record]) -> object:
        from inspect import Parameter, Signature
        from typing import get_type_hints

        hints = get_type_hints(owner)
        kind, defaults = Parameter.POSITIONAL_OR_KEYWORD, owner._defaults
        fields = [
            Parameter(name, kind, default=defaults.get(name, Parameter.empty), annotation=hint)
            for name, hint in hints.items()
        ]
        return Signature(fields)


@dataclass_transform(frozen_default=True)
class Record:
    """Subclasses declare fields as annotations, with optional immutable defaults."""

    if TYPE_CHECKING:  # At run time, `get_type_hints` would take these for fields.
        _fields: ClassVar[tuple[str, ...]]
        _names: ClassVar[set[str]]
        _defaults: ClassVar[dict[str, Any]]
    _fields, _defaults = (), {}
    __signature__ = _Signature()

    def __init_subclass__(cls) -> None:
        cls._fields = (*cls._fields, *cls.__annotations__)
        cls._names = set(cls._fields)
        given = {name: value for name, value in vars(cls).items() if name in cls._names}
        cls._defaults = cls._defaults | given

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        values = self.__dict__
        values.update(zip(self._fields, args), **kwargs)  # noqa: B905 - defaults fill the rest.
        if len(args) == len(self._fields) and not kwargs:  # Every row of a query comes this way.
            return
        given = len(values)
        values |= self._defaults | values
        if given != len(args) + len(kwargs) or values.keys() != self._names:
            raise self._misuse()

    def _misuse(self) -> TypeError:
        return TypeError(f"{type(self).__name__} takes {', '.join(self._fields)}")

    def replace(self, **changes: Any) -> Self:
        """A copy with some fields changed."""
        if not changes.keys() <= self._names:
            raise self._misuse()
        copy = object.__new__(type(self))
        copy.__dict__.update(self.__dict__, **changes)
        return copy

    def as_dict(self) -> dict[str, Any]:
        return {name: self.__dict__[name] for name in self._fields}

    def __setattr__(self, name: str, value: object = None) -> None:
        raise AttributeError(f"{type(self).__name__} is immutable; use replace()")

    __delattr__ = __setattr__

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and other.__dict__ == self.__dict__

    def __hash__(self) -> int:
        return hash(tuple(self.as_dict().values()))

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value!r}" for name, value in self.as_dict().items())
        return f"{type(self).__name__}({fields})"


def freeze(value: Any) -> Any:
    """A deeply read-only copy of decoded JSON."""
    if isinstance(value, (dict, FrozenDict)):
        return FrozenDict({key: freeze(item) for key, item in value.items()})
    if isinstance(value, (list, tuple)):
        return tuple(map(freeze, value))
    return value
