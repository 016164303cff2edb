from gengap.observations import SPLITS
from gengap.streams import MAX_SEED, permutation, stream, uniform

__all__ = ["MAX_SEED", "SPLITS", "permutation", "stream", "uniform"]
