"""What makes two runs the same run. Stored results rest on these hashes, so none may change."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

_DIGITS = 24


def canonical(value: Any) -> str:
    """JSON with one spelling for each value."""
    return json.dumps(value, sort_keys=True, separators=(",", ":"))


def digest(value: Any) -> str:
    """A short hash of JSON-able data."""
    return hashlib.sha256(canonical(value).encode()).hexdigest()[:_DIGITS]


def candidate_id(settings: Mapping[str, Any], code: Mapping[str, str], method_version: int) -> str:
    """Everything about a run but its task.

    `settings` holds only what differs from a default, so a setting added later leaves old identities alone.
    `code` holds a hash of the source behind each `module:name`.
    """
    return digest({"settings": settings, "code": code, "method_version": method_version})


def with_outputs(run: str, outputs: Mapping[str, Any]) -> str:
    """A run of which more is stored. Its id is its own, so that none passes for finished without those outputs."""
    return digest([run, outputs]) if outputs else run


def run_id(candidate: str, fingerprint: str) -> str:
    """One candidate on one task. The task's fingerprint covers the seed."""
    return hashlib.sha256(f"{candidate}:{fingerprint}".encode()).hexdigest()[:_DIGITS]
