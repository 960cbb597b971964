"""What the broker raises. No message holds a secret or text from traffic."""


class ForeignCredential(Exception):
    """A request carries a credential other than the placeholder. The text says where."""


class Unavailable(Exception):
    """A secret couldn't be had. The text says why."""


class Undecodable(Exception):
    """A compressed body is corrupt."""


class Truncated(Undecodable):
    """A compressed body stops early. All of it that came has been decoded."""
