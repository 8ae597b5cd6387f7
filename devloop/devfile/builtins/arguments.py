"""config: the settings that a Devfile takes from tilt_config.json and the command line."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NoReturn

from devloop.devfile.builtin import builtin, context, refuse
from devloop.devfile.builtins.data import read_json
from devloop.devfile.builtins.structs import Module
from devloop.diagnostics import Diagnostic, Problem, Span, nearest
from devloop.diagnostics.call_site import CallSite
from devloop.manifests.yaml_file import YamlFile

Kind = Literal["string", "list of strings", "boolean", "JSON value"]

_FILE = "tilt_config.json"
_BOOLEANS = {
    **dict.fromkeys(["1", "t", "T", "true", "True", "TRUE"], True),
    **dict.fromkeys(["0", "f", "F", "false", "False", "FALSE"], False),
}


@dataclass
class Selection:
    # None is every resource.
    enabled: list[str] | None = None
    site: CallSite | None = None
    # Once the Devfile has parsed the arguments, they no longer name resources.
    parsed: bool = False


@dataclass
class _Settings:
    kinds: dict[str, Kind] = field(default_factory=dict)
    usages: list[str] = field(default_factory=list)
    positional: str | None = None

    def refuse(self, message: str, span: Span | None = None, unknown: str = "") -> NoReturn:
        guess = nearest(unknown, self.kinds)
        fix = "use the settings above" if self.kinds else "define it, as with config.define_string"
        fix = f"did you mean `{guess}`?" if guess else fix
        raise Problem(Diagnostic("bad-setting", message, span, notes=tuple(self.usages), help=fix))

    def read_file(self) -> dict[str, Any]:
        values, path = read_json(_FILE, {}), context().path(_FILE)

        def place(*key: str) -> Span:
            file = YamlFile(path, context().require(path))
            tops = [] if file.fault() else file.values
            return tops[0].at(*key).key_span() if tops else file.line_span(1)

        if not isinstance(values, dict):
            self.refuse(f"{_FILE} must hold an object", place())
        for name, value in values.items():
            if name not in self.kinds:
                self.refuse(f"the Devfile defines no setting `{name}`", place(name), name)
            if value is not None and not _is_a(self.kinds[name], value):
                self.refuse(f"`{name}` must be a {self.kinds[name]}", place(name))
        given = {name: value for name, value in values.items() if value is not None}
        return dict(_from_json(json.dumps(given)))

    def read_arguments(self, arguments: Sequence[str]) -> dict[str, Any]:
        values: dict[str, Any] = {}
        remaining, plain = iter(arguments), []
        for argument in remaining:
            if argument == "--":
                plain += list(remaining)
            elif argument.startswith("-") and argument != "-":
                flag, has_value, text = argument.partition("=")
                if not flag.startswith("--") or (name := flag[2:]) not in self.kinds:
                    self.refuse(f"the Devfile defines no setting {flag}", unknown=flag)
                if not has_value:
                    is_switch = self.kinds[name] == "boolean"
                    if (following := "true" if is_switch else next(remaining, None)) is None:
                        self.refuse(f"{flag} needs a value")
                    text = following
                self._take(values, name, text)
            else:
                plain.append(argument)
        for text in plain:
            if self.positional is None:
                self.refuse(f"`{text}` is not expected: no setting is defined with args=True")
            self._take(values, self.positional, text)
        return values

    def _take(self, values: dict[str, Any], name: str, text: str) -> None:
        kind = self.kinds[name]
        if kind == "list of strings":
            values.setdefault(name, []).append(text)
            return
        if name in values:
            self.refuse(f"--{name} is given more than once")
        try:
            if kind == "JSON value":
                values[name] = _from_json(text)
            else:
                values[name] = _BOOLEANS[text] if kind == "boolean" else text
        except (KeyError, ValueError):
            self.refuse(f"--{name} must be a {kind}")


def _from_json(text: str) -> Any:
    """Go reads every number as a float."""
    return json.loads(text, parse_int=float)


def _is_a(kind: Kind, value: Any) -> bool:
    if kind == "list of strings":
        return isinstance(value, list) and all(isinstance(item, str) for item in value)
    return kind == "JSON value" or isinstance(value, bool if kind == "boolean" else str)


def _define(kind: Kind, name: str, positional: bool, usage: str) -> None:
    settings = context().state(_Settings)
    if context().state(Selection).parsed:
        refuse("name", f"`{name}` is defined after config.parse()", "move it before that call", 0)
    if not name or name in settings.kinds:
        message = f"`{name}` is defined twice" if name else "a setting needs a name"
        refuse("name", message, "give each setting a name of its own", 0)
    if positional and settings.positional:
        message = f"`{settings.positional}` already takes the positional arguments"
        refuse("args", message, "pass args=True for one setting only", 1)
    settings.kinds[name] = kind
    settings.usages.append(f"--{name} ({kind}{', positional' * positional}) {usage}".strip())
    settings.positional = name if positional else settings.positional


def _enable(resources: list[str] | None) -> None:
    selection = context().state(Selection)
    selection.enabled, selection.site = resources, context().site()


class _Config(Module):
    @property
    def main_path(self) -> str:
        return str(context().session.settings.devfile)

    @property
    def main_dir(self) -> str:
        return str(context().session.settings.devfile.parent)

    @property
    def tilt_subcommand(self) -> str:
        return context().session.settings.command

    @staticmethod
    @builtin
    def define_string(name: str, args: bool = False, usage: str = "") -> None:
        _define("string", name, args, usage)

    @staticmethod
    @builtin
    def define_string_list(name: str, args: bool = False, usage: str = "") -> None:
        _define("list of strings", name, args, usage)

    @staticmethod
    @builtin
    def define_bool(name: str, args: bool = False, usage: str = "") -> None:
        _define("boolean", name, args, usage)

    @staticmethod
    @builtin
    def define_object(name: str, args: bool = False, usage: str = "") -> None:
        _define("JSON value", name, args, usage)

    @staticmethod
    @builtin
    def parse() -> dict[str, Any]:
        """The settings that were given. The command line wins over tilt_config.json."""
        current = context()
        current.state(Selection).parsed = True
        settings, given = current.state(_Settings), current.session.settings
        return settings.read_file() | settings.read_arguments(list(given.args))

    @staticmethod
    @builtin
    def set_enabled_resources(resources: Sequence[str]) -> None:
        """Run only these and what they need. An empty list means all."""
        _enable(list(resources) or None)

    @staticmethod
    @builtin
    def clear_enabled_resources() -> None:
        """Run no resource."""
        _enable([])


config = _Config("config")
