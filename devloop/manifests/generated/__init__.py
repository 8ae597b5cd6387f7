"""Values that a chart makes up anew at each render, such as passwords and certificates.

They are found by rendering twice. A value that is in use already then takes their place.
"""

from devloop.manifests.generated.fields import GeneratedField, Sighting, Twin, generated_fields
from devloop.manifests.generated.finding import differences
from devloop.manifests.generated.keeping import GENERATED, Outdated, keep_in_use

__all__ = [
    "GENERATED",
    "GeneratedField",
    "Outdated",
    "Sighting",
    "Twin",
    "differences",
    "generated_fields",
    "keep_in_use",
]
