"""The short hashes that name things in users' clusters, and so must never change."""

import hashlib
import json


def short_hash(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:12]
