"""Seeds and keys, by hashing what they stand for."""

import hashlib
import json
import secrets

import numpy as np

from pettk.base.table import Table


def digest(*parts: object) -> str:
    """SHA-256 of JSON-like parts."""
    return hashlib.sha256(json.dumps(parts, default=repr).encode()).hexdigest()


def generator(*parts: object) -> np.random.Generator:
    """A stream of its own for these parts. Pass whole specs: two releases that share noise give the rows away."""
    return np.random.default_rng(int(digest(*parts), 16))


def fingerprint(table: Table) -> str:
    """SHA-256 of a table's cells and of their columns. Stored results hold it, so it must not change."""
    about = digest(table.columns, table.classes, table.target, table.quasi_identifiers, table.sensitive)
    hashed = hashlib.sha256(about.encode())
    for array in (table.values, table.labels):
        hashed.update(np.ascontiguousarray(array).data)
    return hashed.hexdigest()


def secure_generator() -> np.random.Generator:
    """For what is handed over: ChaCha20, keyed by the operating system, so that no output tells of another."""
    from randomgen import ChaCha

    # A seed would pass through a SeedSequence, which keeps 128 bits of it.
    return np.random.Generator(ChaCha(key=secrets.randbits(256), rounds=20))
