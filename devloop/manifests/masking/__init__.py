"""Keeping secrets out of everything that is shown.

Three guards work together. Values are learned where they are read and replaced wherever they turn
up. Credentials are recognised by what stands around them. And the parts of a file or of a program's
output that hold secrets are blanked by their position, which needs no valid YAML.
"""

from devloop.manifests.masking.known import Text
from devloop.manifests.masking.looks import HIDDEN
from devloop.manifests.masking.registry import LAST_APPLIED, VALID_KEY, is_secret, secrets

__all__ = ["HIDDEN", "LAST_APPLIED", "VALID_KEY", "Text", "is_secret", "secrets"]
