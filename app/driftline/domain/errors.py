"""Errors that say whose fault it is."""


class UserError(Exception):
    """The user can fix this. The message names the cause and the fix, and holds no secret."""


class ConfigError(UserError):
    """A setting, or a file that the user wrote, is wrong."""


class SourceError(UserError):
    """A camera or file cannot be read."""


class ModelError(UserError):
    """A model cannot be fetched, loaded or run."""


class StorageError(UserError):
    """The data folder or the database cannot be used."""


class NotFoundError(UserError):
    """The request names something that does not exist."""


class DamagedError(NotFoundError):
    """A stored file is there but cannot be read, so it is as good as missing."""


class ConflictError(UserError):
    """The request is well formed, but clashes with the present state."""


class CapacityError(ConflictError):
    """The machine cannot carry this camera on time. The message says what would fit."""


class OutageError(StorageError):
    """Storage failed, and may work again later. Its `Health` has logged that already."""
