"""Create files and directories with owner-only permissions, whatever the umask or parent."""

import stat
from contextlib import suppress
from pathlib import Path


def ensure_private_directory(directory: Path) -> Path:
    """Create `directory` with mode 0700 if absent, apply `restrict_to_owner`, and return it.

    Missing parents are created in the same way. Existing parents are not modified.
    """
    if not directory.parent.exists():
        ensure_private_directory(directory.parent)
    directory.mkdir(mode=0o700, exist_ok=True)
    restrict_to_owner(directory)
    return directory


def ensure_private_file(file: Path) -> Path:
    """Create `file` empty with mode 0600 if absent, apply `restrict_to_owner`, and return it.

    An existing file is not opened, since closing it would release SQLite's locks.
    """
    with suppress(FileExistsError):
        file.touch(mode=0o600, exist_ok=False)
    restrict_to_owner(file)
    return file


def restrict_to_owner(path: Path) -> None:
    """Restrict `path` to its owner, recursively, if it has any permission bit for others.

    A path that is accessible only to its owner and group is not modified.
    """
    # Only the owner can change a mode. Any other user who can reach `path` may still read it.
    with suppress(FileNotFoundError, PermissionError):
        mode = path.stat().st_mode
        if mode & stat.S_IRWXO:
            for child in path.iterdir() if path.is_dir() else ():
                if not child.is_symlink():
                    restrict_to_owner(child)
            path.chmod(mode & stat.S_IRWXU)
