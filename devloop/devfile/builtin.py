"""What makes a typed function a builtin: its arguments are checked against its annotations."""

import functools
import inspect
import types
import typing
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn, ParamSpec, TypeVar

from devloop.devfile.context import Context, active
from devloop.devfile.standalone import standalone_context
from devloop.diagnostics import Diagnostic, Problem, listing, nearest

P = ParamSpec("P")
R = TypeVar("R")

_WORDS = {"str": "a string", "int": "an integer", "bool": "True or False", "PathLike": "a path"}


def context() -> Context:
    return active.get(None) or standalone_context()


def builtin(function: Callable[P, R]) -> Callable[P, R]:
    @functools.wraps(function)
    def checked(*args: P.args, **kwargs: P.kwargs) -> R:
        current = context()
        token, was_inside = active.set(current), current.in_builtin
        current.in_builtin = True
        try:
            current.scope.check()
            _check(function, args, kwargs)
            result = function(*args, **kwargs)
            current.scope.check()
            return result
        finally:
            current.in_builtin = was_inside
            active.reset(token)

    return checked


def refuse(argument: str, message: str, help: str, position: int | None = None) -> NoReturn:
    span = context().site().argument(argument, position)
    raise Problem(Diagnostic("bad-argument", message, span, help=help))


def as_list(value: Any) -> list[Any]:
    """Many arguments take one value or a list of them."""
    return list(value) if isinstance(value, list | tuple) else [] if value is None else [value]


@functools.cache
def _signature(function: Callable[..., Any]) -> inspect.Signature:
    return inspect.signature(function, eval_str=True)


def _check(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    name, parameters = function.__name__.strip("_"), _signature(function).parameters
    usage = f"{name}() takes {listing(parameters, 30) or 'no arguments'}"
    if not any(p.kind is p.VAR_KEYWORD for p in parameters.values()):
        for unknown in (key for key in kwargs if key not in parameters):
            guess = nearest(unknown, parameters)
            fix = f"did you mean `{guess}`?" if guess else usage
            refuse(unknown, f"{name}() has no argument `{unknown}`", fix)
    try:
        bound = _signature(function).bind(*args, **kwargs)
    except TypeError as error:
        refuse("", f"{name}(): {error}", usage)
    for position, (key, value) in enumerate(bound.arguments.items()):
        parameter = parameters[key]
        is_single = parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        if is_single and not _fits(value, parameter.annotation):
            given = type(value).__name__
            if isinstance(value, list | tuple | dict) and value:
                items = value.values() if isinstance(value, dict) else value
                given += " of " + listing(dict.fromkeys(type(item).__name__ for item in items))
            fix = "put it in quotes" if type(value) in (int, float) else f"see {name}() in the docs"
            fix = "use str() on a Blob" if "Blob" in given else fix
            message = f"`{key}` of {name}() must be {_describe(parameter.annotation)}, not {given}"
            refuse(key, message, fix, position if position < len(args) else None)


def _fits(value: Any, annotation: Any) -> bool:
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if annotation in (Any, object):
        return True
    if origin in (types.UnionType, typing.Union):
        return any(_fits(value, option) for option in arguments)
    if origin in (Sequence, list):
        return isinstance(value, list | tuple) and all(_fits(v, arguments[0]) for v in value)
    if origin in (Mapping, dict):
        pairs = value.items() if isinstance(value, Mapping) else None
        return pairs is not None and all(all(map(_fits, pair, arguments)) for pair in pairs)
    if origin is typing.Literal:
        return value in arguments
    return isinstance(value, origin or annotation)


def _describe(annotation: Any) -> str:
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (types.UnionType, typing.Union, typing.Literal):
        options = (repr(a) if isinstance(a, str) else _describe(a) for a in arguments)
        return " or ".join(dict.fromkeys(o for o in options if o != "a NoneType"))
    if origin in (Sequence, list, Mapping, dict):
        container = "a list" if origin in (Sequence, list) else "a dict"
        return (
            container if arguments[-1] is Any else f"{container} (each {_describe(arguments[-1])})"
        )
    name = (origin or annotation).__name__
    return _WORDS.get(name, "a function" if name == "Callable" else f"a {name}")
