"""The values of one policy: a sparse linear system."""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph, linalg

from gengap.errors import InputError
from gengap.mdps.arrays import Floats

# Factors fill in the band of a matrix. A grid's band is one row wide; a random graph's is most of its states.
_WIDEST_BAND = 600


def policy_values(onward: sparse.csr_array, rewards: Floats) -> tuple[Floats, Floats]:
    """v = rewards + onward @ v, and the scale of each value, to which its rounding error is in proportion.

    `onward` is [S, S], the policy's discounted transitions. The scale is the value that the policy would have if no
    reward cancelled another.
    """
    system = sparse.eye_array(len(rewards), format="csr") - onward
    if _factors_would_be_dense(onward):
        values = _iterate(system, rewards)
        if values is not None:
            return values, np.full(len(values), np.abs(values).max() + np.abs(rewards).max())
    try:
        # Pivots stay on the diagonal, which is stable here and keeps tiny values as precise as large ones.
        factors = linalg.splu(system.tocsc(), diag_pivot_thresh=0.0)
    except RuntimeError as error:
        raise InputError(
            "Some state's chance of ending is too small to tell from 0, so its value cannot be computed. "
            "Use a discount below 1."
        ) from error
    return factors.solve(rewards), np.abs(factors.solve(np.abs(rewards)))


def _factors_would_be_dense(onward: sparse.csr_array) -> bool:
    n_states = onward.shape[0]
    if n_states <= _WIDEST_BAND or onward.nnz <= n_states:
        return False
    place = np.argsort(csgraph.reverse_cuthill_mckee(onward))
    entries = onward.tocoo()
    return bool(np.abs(place[entries.row] - place[entries.col]).max() > _WIDEST_BAND)


def _iterate(system: sparse.csr_array, rewards: Floats) -> Floats | None:
    """The solution, with a residual as small as rounding allows, or None. Well-mixed graphs take a few dozen steps."""
    values = np.zeros(len(rewards))
    for _ in range(5):
        residual = rewards - system @ values
        size = np.abs(residual).max()
        if size <= 4e-15 * (np.abs(values).max() + np.abs(rewards).max()):
            return values
        with np.errstate(all="ignore"):
            correction, _ = linalg.bicgstab(system, residual / size, rtol=1e-9, maxiter=200)
        if not np.isfinite(correction).all():
            break
        values = values + size * correction
    return None
