from gengap.observations import channels_first

__all__ = ["channels_first"]
