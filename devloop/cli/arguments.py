"""The command line. This module imports nothing heavy, so that --help is instant."""

import argparse

from devloop.version import __version__

_DEFAULTS = {
    "file": None,
    "context": None,
    "namespace": None,
    "project": None,
    "offline": False,
    "json": False,
    "no_cache": False,
    "stream": False,
    "no_apply": False,
    "recreate": False,
    "delete_data": False,
    "output": None,
    "resources": (),
}


def parse(argv: list[str]) -> argparse.Namespace:
    split = argv.index("--") if "--" in argv else len(argv)
    arguments = build_parser().parse_args(argv[:split])
    return argparse.Namespace(**_DEFAULTS | vars(arguments), args=tuple(argv[split + 1 :]))


def build_parser() -> argparse.ArgumentParser:
    shared = _shared_options()
    parser = argparse.ArgumentParser(
        prog="devloop",
        description="A fast, careful dev loop for Kubernetes and kustomize, with Tilt's API.",
        epilog="Arguments after `--` go to the Devfile's config.parse().",
        parents=[shared],
    )
    parser.add_argument("--version", action="version", version=f"devloop {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def command(name: str, summary: str, group: object = commands) -> argparse.ArgumentParser:
        assert isinstance(group, type(commands))
        description = summary[0].upper() + summary[1:] + "."
        return group.add_parser(name, help=summary, description=description, parents=[shared])

    up = command("up", "render, deploy and watch")
    up.add_argument(
        "resources", nargs="*", metavar="RESOURCE", help="only these, and what they need"
    )
    up.add_argument("--no-apply", action="store_true", help="render and diff only")
    up.add_argument("-o", "--output", metavar="FILE", help="keep the render in FILE")
    up.add_argument("--stream", action="store_true", help="plain lines, with no status table")

    ci = command("ci", "deploy once and wait until everything is ready")
    down = command("down", "remove what was deployed")
    for each in (ci, down):
        each.add_argument("resources", nargs="*", metavar="RESOURCE", help="only these")
    for each in (up, ci):
        each.add_argument(
            "--recreate",
            action="store_true",
            help="re-create objects whose immutable fields change",
        )
    for each in (up, ci, down):
        each.add_argument(
            "--delete-data",
            action="store_true",
            help="also delete or overwrite what the files cannot bring back",
        )

    render = command("render", "print the objects as YAML")
    render.add_argument("-o", "--output", metavar="FILE", help="write to FILE instead")

    diff = command("diff", "compare the render with the cluster, or with another kustomize's")
    diff.add_argument(
        "--against", metavar="TARGET", help="5.4.3, flux@2.1, argocd@2.8, or a binary's path"
    )

    command("doctor", "show the tools found, the one that each call uses, and the cluster")

    tools = command("tools", "manage devloop's own kustomize, kubectl and helm")
    actions = tools.add_subparsers(dest="action", metavar="ACTION", required=True)
    command("list", "show what is installed", actions)
    for name, summary in (("install", "download a tool"), ("remove", "delete a tool")):
        action = command(name, summary, actions)
        action.add_argument("tools", nargs="+", metavar="TOOL", help="kustomize or kustomize@5.4.3")

    setters = command("setters", "list or change kpt-style setters in place")
    actions = setters.add_subparsers(dest="action", metavar="ACTION", required=True)
    for name, summary in (("list", "show each setter and its value"), ("set", "change values")):
        action = command(name, summary, actions)
        action.add_argument("folder", metavar="DIR")
        action.add_argument("--marker", default="kpt-set", help="the comment's word (%(default)s)")
    action.add_argument("values", nargs="+", metavar="NAME=VALUE")

    command("init", "write a first Devfile.py for the kustomizations found here")

    tilt = command("tilt", "render one kustomization as JSON, for the `tilt` extension")
    tilt.add_argument("call", metavar="JSON", help="the arguments of kustomize(), by name")

    completion = command("completion", "print a script for tab completion")
    completion.add_argument("shell", choices=("bash", "zsh", "fish"))

    explain = command("explain", "describe a diagnostic code in full")
    explain.add_argument("code", nargs="?", metavar="CODE", help="without one, list them all")
    return parser


def _shared_options() -> argparse.ArgumentParser:
    # With no defaults here, an option counts before the command's name as well as after it.
    parser = argparse.ArgumentParser(add_help=False, argument_default=argparse.SUPPRESS)
    add = parser.add_argument_group("shared options").add_argument
    add("-f", "--file", metavar="FILE", help="the Devfile (default: Devfile.py, else Tiltfile)")
    add("--context", metavar="NAME", help="the kubeconfig context (default: the current one)")
    add("-n", "--namespace", metavar="NAME", help="for objects that name none")
    add("--project", metavar="NAME", help="the name under which deployed objects are recorded")
    add("--offline", action="store_true", help="download nothing (or DEVLOOP_OFFLINE=1)")
    add("--no-cache", action="store_true", help="always run the whole build")
    add("--json", action="store_true", help="events and diagnostics as JSON lines")
    return parser
