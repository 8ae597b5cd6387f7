"""Which driver has which kind of resource."""

from devloop.drivers.base import Driver
from devloop.drivers.custom_deploy import CustomDeployDriver
from devloop.drivers.kubernetes import KubernetesDriver
from devloop.drivers.local import LocalDriver
from devloop.model.resources import CustomDeploySpec, KubernetesSpec, LocalSpec, Resource

_DRIVERS: dict[type, type[Driver]] = {
    KubernetesSpec: KubernetesDriver,
    LocalSpec: LocalDriver,
    CustomDeploySpec: CustomDeployDriver,
}


def driver_for(resource: Resource) -> type[Driver]:
    return _DRIVERS[type(resource.spec)]
