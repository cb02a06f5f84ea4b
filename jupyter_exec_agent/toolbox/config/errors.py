"""The error for a server that is configured wrongly."""


class ConfigError(Exception):
    """A mistake in one server's entry. The message quotes no value, as it may be a secret."""
