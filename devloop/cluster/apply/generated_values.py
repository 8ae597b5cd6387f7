"""Giving a chart's generated passwords and certificates the values that the cluster has."""

import asyncio
from collections.abc import Callable
from dataclasses import replace

from devloop.cluster.api.client import ApiError, Client
from devloop.cluster.apply.rejection import spelt
from devloop.diagnostics import Diagnostic, Problem
from devloop.manifests.generated import Outdated, keep_in_use
from devloop.manifests.masking import is_secret, secrets
from devloop.manifests.objects import Object, ObjectId
from devloop.model.config import Config


async def with_live_values(
    client: Client, config: Config, may_renew: Callable[[ObjectId], bool] = lambda _: False
) -> tuple[Config, list[Outdated]]:
    """Raises Problem if one of the objects cannot be read, since applying it would replace them."""

    async def read(key: ObjectId) -> Object | None:
        try:
            kind = await client.kind(config.objects[key].api_version, key.kind)
            live = await client.get(kind.path_of(client.resolve(key, kind))) if kind else None
        except ApiError as error:
            message = f"{key} has generated values, and those in use cannot be read"
            where = config.origins[key].locate(config.objects[key])
            fix = "ask for the right to read it, or set the values yourself"
            raise Problem(
                Diagnostic("apply-refused", message, where, notes=(error.message,), help=fix)
            ) from None
        if live and is_secret(live):
            secrets.learn_object(live)
        return live

    keys = list(dict.fromkeys(field.object for field in config.generated))
    found = zip(keys, await asyncio.gather(*map(read, keys)), strict=True)
    in_use = {key: live for key, live in found if live}
    kept, outdated = keep_in_use(config.objects, config.generated, in_use, may_renew)
    return replace(config, objects={**config.objects, **kept}), outdated


def outdated_warning(outdated: Outdated, config: Config, consent: str) -> Diagnostic:
    key, path = outdated.field.object, outdated.field.path
    return Diagnostic(
        "value-kept",
        f"{spelt(path)} of {key} keeps its live value",
        config.origins[key].locate(config.objects[key]),
        notes=(outdated.reason,),
        help=f"to have it generated anew, {consent}",
    )
