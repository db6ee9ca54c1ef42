"""What a model stores of all its members at once. Each such sum is one equation in who they are.

With F the candidates' terms and t the members' sums less the expected ones, the best linear guess of each candidate's
membership is F (FᵀF + noise)⁻¹ t (Dwork et al. 2015).
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pettk.api import Bools, Encoder, Floats
from pettk_plugins.attacks.views import Stored, View

_NOISES = np.append(1e-4, np.geomspace(0.01, 100, 9))
"""The variances to try for a stored statistic's own error, as multiples of what the choice of members gives it."""
_MOST_EQUATIONS = 1300
_MOST_STEPS, _MOST_PRODUCTS = 40, 5 * 10**8
_RIDGES = (1e-4, 0.3)


class _Equations(NamedTuple):
    terms: Floats
    """Rows x equations, each centred and of length 1."""
    shifts: Floats
    """The stored statistics less the candidates', in standard errors."""
    noise: Floats


def moments(stored: Stored) -> Floats:
    """From every vector that is near the columns' means, spreads or variances, of all rows or of one class."""
    rows, found = stored.rows, np.zeros(len(stored.rows))
    classes = np.unique(rows.labels)
    groups: list[tuple[int | None, Bools]] = [(None, np.ones(len(rows), dtype=bool))]
    groups += [(at, rows.labels == label) for at, label in enumerate(classes) if len(classes) > 1]
    for at, group in groups:
        parts: list[_Equations] = []
        for view in stored.views if group.sum() > 3 else ():
            height = 1 if at is None else len(classes)
            if vectors := [matrix[at or 0] for _, matrix in stored.matrices(view) if len(matrix) == height]:
                parts += _near_moments(view, group, np.array(vectors, dtype=np.float64))
        if parts:
            terms, shifts, noise = (
                np.concatenate(part, axis=-1)[..., :_MOST_EQUATIONS] for part in zip(*parts, strict=True)
            )
            terms, shifts = terms / np.sqrt(noise), shifts / np.sqrt(noise)
            if len(terms) < len(shifts):
                found[group] += np.linalg.solve(terms @ terms.T + np.eye(len(terms)), terms @ shifts)
            else:
                found[group] += terms @ np.linalg.solve(terms.T @ terms + np.eye(len(shifts)), shifts)
    return found


def _near_moments(view: View, group: Bools, vectors: Floats) -> Iterator[_Equations]:
    """For the first and for the second moment, the vector that is likeliest to be it, if any is near enough."""
    cells = view.cells[:, :_MOST_EQUATIONS].compress(group, axis=0)
    # All that follows sums over the rows, which is slow where they are short and lie one after another.
    cells = cells.astype(np.float64, order="F" if cells.shape[1] < 32 else "C")
    vectors, present = vectors[:, :_MOST_EQUATIONS], ~np.isnan(cells)
    counts = np.maximum(present.sum(axis=0), 1)
    cells[~present] = 0
    mean = cells.sum(axis=0) / counts
    first = (cells - mean) * present
    variance = np.einsum("ij,ij->j", first, first) / counts
    with np.errstate(all="ignore"):
        # A frequency may be stored as its logarithm, and a variance as its root.
        means = np.vstack([vectors, np.exp(vectors[(vectors <= 0).all(axis=1)])]) - mean
        spreads = vectors[(vectors >= 0).all(axis=1)]
        if nearest := _nearest(first, means, counts, view):
            yield nearest[0]
        # A variance is about the members' own mean, and the terms are about the candidates'.
        variances = np.vstack([spreads, spreads**2]) - variance + (nearest[1] ** 2 if nearest else 0)
        if len(variances) and (nearest := _nearest((first**2 - variance) * present, variances, counts, view)):
            yield nearest[0]


def _nearest(terms: Floats, shifts: Floats, counts: Floats, view: View) -> tuple[_Equations, Floats] | None:
    """The equations of the row of `shifts` that is nearest to 0, with the noise that best explains it; and that row."""
    lengths = np.sqrt(np.einsum("ij,ij->j", terms, terms))
    if not (varies := lengths > 1e-6 * np.abs(terms).max(axis=0) + 1e-300).any():
        return None
    errors = (lengths / counts)[varies]
    standard = np.nan_to_num(shifts[:, varies] / errors, nan=1e6, posinf=1e6, neginf=-1e6)
    distances = np.median(standard**2, axis=1)
    if distances[best := distances.argmin()] > _NOISES[-1] / 2:
        return None
    # In the model's own units, noise is of one size in all columns.
    shape = np.median(errors) ** 2 / errors**2 if view.scaled else np.ones(len(errors))
    terms, shift = terms[:, varies] / lengths[varies], np.clip(standard[best], -30, 30)
    # A hundred or so columns tell the noise well enough.
    some = slice(None, None, -(-len(shape) // 128))
    roots, axes = np.linalg.eigh(terms[:, some].T @ terms[:, some] / np.sqrt(np.outer(shape[some], shape[some])))
    totals = np.maximum(roots, 0) + _NOISES[:, None]
    misfit = (np.square((shift / np.sqrt(shape))[some] @ axes) / totals + np.log(totals)).sum(axis=1)
    noise = _NOISES[misfit.argmin()]
    return _Equations(terms, shift, noise * shape), np.nan_to_num(shifts[best]) * (noise < 1)


def weights(stored: Stored, outputs: Floats) -> Floats:
    """Ridges x rows, from the weights of a model that is linear, or nearly so.

    Training stops where the members' gradients sum to the penalty's, which is some multiple of the weights. That is one
    equation for each weight. The larger ridge suits weights that were given noise, or were not trained to the end.
    """
    rows, found = stored.rows, np.zeros((len(_RIDGES), len(stored.rows)))
    views = stored.encoded or [view for view in stored.scaled if view.cells.shape[1] == len(rows.features.names)]
    cells = views[0].cells if views else Encoder.fit(rows).transform(rows)
    if not 0 < cells.shape[1] <= _MOST_EQUATIONS:
        return found
    if rows.task == "regression":
        scores, residuals, known = outputs, rows.truth[:, None] - outputs, np.ones(len(rows), dtype=bool)
    else:
        scores, known = np.log(np.maximum(outputs, 1e-300)), outputs.min(axis=1) > 1e-30
        residuals = (rows.labels[:, None] == np.arange(outputs.shape[1])) - outputs
        scores, residuals = (
            part[:, -1:] - part[:, :1] if part.shape[1] == 2 else part - part.mean(axis=1, keepdims=True)
            for part in (scores, residuals)
        )
    if known.mean() < 0.5 or not residuals.any():
        return found
    cells, features = cells if stored.encoded else np.nan_to_num(cells), np.ones((len(rows), cells.shape[1] + 1))
    features[:, :-1] = cells - cells.mean(axis=0)
    # The weights in these coordinates, whichever way the file lays them out.
    seen, scores = features if known.all() else features[known], scores[known] - scores[known].mean(axis=0)
    gram = seen.T @ seen
    linear = np.linalg.solve(gram + 1e-9 * np.trace(gram) / len(gram) * np.eye(len(gram)), seen.T @ scores)
    if not np.square(scores - seen @ linear).sum() < 0.2 * np.square(scores).sum():
        return found
    linear[-1] = 0
    rooted = features * np.sqrt(np.square(residuals).mean(axis=1, keepdims=True))
    (roots, axes), sums = np.linalg.eigh(rooted.T @ rooted), np.stack([features.T @ residuals, linear])
    for signal, ridge in zip(found, _RIDGES, strict=True):
        total, penalty = _solved(features, residuals, sums, (roots, axes), ridge * roots.mean())
        # The penalty's strength is whatever leaves least to explain.
        strength = max(np.vdot(linear, total), 0) / max(np.vdot(linear, penalty), 1e-300)
        signal[:] = (features @ (strength * penalty - total) * residuals).sum(axis=1)
    return found


def _solved(features: Floats, residuals: Floats, sums: Floats, eigen: tuple[Floats, Floats], ridge: float) -> Floats:
    """(GᵀG + ridge)⁻¹ of each of `sums`, where a row of G is the outer product of its features and its residuals."""
    from scipy.sparse.linalg import LinearOperator, cg

    roots, axes = eigen
    inverse = axes / (roots + ridge) @ axes.T
    steps = min(_MOST_PRODUCTS // (features.size * residuals.shape[1]), _MOST_STEPS)
    # That is exact for one output. For many, it serves where the table is too large to go further.
    if residuals.shape[1] == 1 or steps < 3:
        return inverse @ sums
    shape, size = sums.shape[1:], sums[0].size

    def gram(flat: Floats) -> Floats:
        along = (features @ flat.reshape(shape) * residuals).sum(axis=1, keepdims=True)
        return (features.T @ (along * residuals)).ravel() + ridge * flat

    system = LinearOperator((size, size), gram, dtype=np.float64)
    rough = LinearOperator((size, size), lambda flat: (inverse @ flat.reshape(shape)).ravel(), dtype=np.float64)
    return np.stack([cg(system, one.ravel(), M=rough, rtol=1e-3, maxiter=steps)[0].reshape(shape) for one in sums])
