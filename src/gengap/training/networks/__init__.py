"""Networks: their interface, the two built-in ones, and what is done to a network in the loss."""

from gengap.training.networks.base import Dropout, Network, Params, last_hidden, no_dropout
from gengap.training.networks.conv import ConvNet
from gengap.training.networks.mlp import MLP, plain_layout, stored_layout

__all__ = [
    "MLP",
    "ConvNet",
    "Dropout",
    "Network",
    "Params",
    "last_hidden",
    "no_dropout",
    "plain_layout",
    "splits_by_image",
    "stored_layout",
]


def splits_by_image(network: Network) -> bool:
    """Whether `apply` is known to be `head` of summed `embed`s. A user's subclass may have changed that."""
    return type(network) in (MLP, ConvNet)
