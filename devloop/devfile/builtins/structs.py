"""struct() and module(), and the base of the built-in modules."""

from typing import Any, NoReturn

from devloop.devfile.builtin import builtin
from devloop.devfile.dialect.text import to_repr


class Struct:
    """Named fields that cannot be assigned to."""

    _starlark_type = "struct"

    def __init__(self, /, **fields: Any) -> None:
        vars(self).update(sorted(fields.items()))

    def __getattr__(self, name: str) -> Any:
        message = f"{type(self)._starlark_type} has no .{name} attribute"
        raise AttributeError(message, name=name, obj=self)

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"cannot set .{name}: a {type(self)._starlark_type} is immutable")

    def __dir__(self) -> list[str]:
        return list(vars(self))

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash(tuple(vars(self).items()))

    def __add__(self, other: "Struct") -> "Struct":
        if not isinstance(other, Struct):
            return NotImplemented
        return Struct(**vars(self) | vars(other))

    def __repr__(self) -> str:
        fields = (f"{name} = {to_repr(value)}" for name, value in vars(self).items())
        return f"struct({', '.join(fields)})"


class Module:
    """Attributes that it lacks come from `_python`, the real module of that name."""

    _starlark_type = "module"

    def __init__(self, name: str, python: object = None, /, **members: Any) -> None:
        vars(self).update(members, _name=name, _python=python)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or not hasattr(self._python, name):
            raise AttributeError(f"module {self._name} has no .{name}", name=name, obj=self)
        return getattr(self._python, name)

    def __setattr__(self, name: str, value: object) -> None:
        # The built-in modules outlive a load, so an assignment would leak into the next.
        raise AttributeError(f"cannot set {self._name}.{name}: a module is immutable")

    def __dir__(self) -> list[str]:
        return [name for name in super().__dir__() if not name.startswith("_")]

    def __repr__(self) -> str:
        return f"<module {to_repr(self._name)}>"


@builtin
def struct(**fields: Any) -> Struct:
    """An immutable value with named fields."""
    return Struct(**fields)


@builtin
def module(name: str, /, **members: Any) -> Module:
    """Like struct(), with a name."""
    return Module(name, None, **members)
