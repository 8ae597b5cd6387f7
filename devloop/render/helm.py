"""One helm() call: `helm template` on a local chart."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

from devloop.diagnostics import Diagnostic, Problem, Span, relative
from devloop.manifests.generated import differences
from devloop.manifests.objects import Document, FieldPath, Manifest, NotAnObject, ObjectId, join
from devloop.manifests.reader import YamlError
from devloop.manifests.yaml_file import YamlFile
from devloop.process import in_thread
from devloop.render.charts import record_chart
from devloop.render.choosing import announce, choose
from devloop.render.helm_values import learn_values
from devloop.render.missing import unreadable
from devloop.render.renderer import Renderer
from devloop.render.source import Attempt, Call, Output, Source
from devloop.render.templates import locate_in_templates
from devloop.toolchain.choice import Request
from devloop.watch.state import look

_SOURCE_COMMENT = re.compile(r"^# Source: [^/\n]+/(.*)", re.MULTILINE)


@dataclass(frozen=True)
class HelmOptions:
    chart: Path
    request: Request
    name: str = ""
    namespace: str = ""
    values: tuple[Path, ...] = ()
    settings: tuple[str, ...] = ()
    kube_version: str = ""
    skip_crds: bool = False

    def arguments(self) -> list[str]:
        found = [] if self.skip_crds else ["--include-crds"]
        found += [f"--namespace={self.namespace}"] if self.namespace else []
        found += [f"--kube-version={self.kube_version}"] if self.kube_version else []
        found += [f"--values={path}" for path in self.values]
        found += [f"--set={setting}" for setting in self.settings]
        return ["template", *found, "--", self.name or "chart", str(self.chart)]


class HelmSource(Source):
    """Owns one call's render, and which template each object came from. Nothing is cached."""

    def __init__(self, call: Call, options: HelmOptions, renderer: Renderer) -> None:
        super().__init__(call)
        self.options, self.renderer = options, renderer
        self.title = f"helm {relative(options.chart)}"
        self._templates: dict[ObjectId, list[Path]] = {}

    def produce(self, attempt: Attempt) -> Output:
        options, call = self.options, self.call
        attempt.needs_packing = record_chart(options.chart, attempt.inputs)
        learn_values(options.chart, options.values, options.settings)
        needed = options.chart if os.path.isfile(options.chart) else options.chart / "Chart.yaml"
        for path, argument in [(needed, "paths"), *((path, "values") for path in options.values)]:
            if (state := attempt.inputs.add(path)).kind != "file":
                span = call.site.argument(argument, 0 if argument == "paths" else 3)
                raise Problem(unreadable(path, state, span))
        choice = choose(options.request, call, attempt, self.renderer.toolbox)
        announce(choice, call, attempt, self.renderer.toolbox)
        assert choice.binary
        argv = [str(choice.binary.path), *options.arguments()]
        # Twice, side by side, since only a second render shows which values are generated.
        second = in_thread(lambda: self._template(argv, attempt))
        output = self._output(self._template(argv, attempt))
        twins = differences(output.manifests, self._output(second.result()).manifests)
        return replace(output, twins=twins)

    def _template(self, argv: list[str], attempt: Attempt) -> YamlFile:
        options, call = self.options, self.call
        finished = self.renderer.runner.run(argv, attempt.scope, call.folder, call.env)
        if finished.code:
            from devloop.render.failures.helm import explain_helm

            raise Problem(explain_helm(options.chart, options.values, finished))
        return YamlFile(options.chart / "(helm's output)", finished.stdout)

    def reads(self, path: Path) -> bool:
        return super().reads(path) or any(map(path.is_relative_to, self.attempt.inputs.trees))

    def locate(self, manifest: Manifest, field: FieldPath = ()) -> Span | None:
        paths = self._templates.get(manifest.id, [])
        found = locate_in_templates(paths, manifest, field)
        return found or locate_in_templates(paths, manifest, ()) or self.call.site.span()

    def _output(self, raw: YamlFile) -> Output:
        """As Tilt gives it: without the chart's tests, and with the namespace filled in."""
        manifests, template = [], ""
        templates: dict[ObjectId, list[Path]] = {}
        for document in raw.documents:
            comment = _SOURCE_COMMENT.search(document.text)
            template = comment[1] if comment else template
            for manifest in [] if "/tests/" in template else self._objects(document, template):
                if self.options.namespace and not manifest.id.namespace:
                    metadata = {**manifest.metadata, "namespace": self.options.namespace}
                    manifest = Manifest({**manifest.body, "metadata": metadata})
                manifests.append(manifest)
                templates.setdefault(manifest.id, []).append(self.options.chart / template)
        self._templates = templates
        return Output(YamlFile(raw.path, join(manifests).encode()), manifests)

    def _objects(self, document: Document, template: str) -> list[Manifest]:
        try:
            return document.manifests
        except (NotAnObject, YamlError) as error:
            path = self.options.chart / template
            message = f"{relative(path)} yields no Kubernetes object: {error.problem}"
            fix = "give it `apiVersion`, `kind` and `metadata.name`, all strings"
            span = Span(path, 1, source=(look(path).data or b"").decode(errors="replace"))
            raise Problem(Diagnostic("not-an-object", message, span, help=fix)) from None
