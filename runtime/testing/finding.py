"""Which files hold tests."""

from pathlib import Path


def may_hold_tests(path: Path) -> bool:
    """By its name too, so that a misspelt define-test is reported and not passed over."""
    if path.suffix.lower() != ".acl" or not path.is_file():
        return False
    words = path.stem.lower().replace("_", "-").split("-")
    return "test" in words or "tests" in words or b"define-test" in path.read_bytes().lower()


def files_in(folder: Path) -> list[Path]:
    """Hidden folders and virtual environments are left out."""
    found = []
    for path in sorted(folder.iterdir()):
        if may_hold_tests(path):
            found.append(path)
        elif path.is_dir() and not (
            path.is_symlink() or path.name[0] == "." or (path / "pyvenv.cfg").exists()
        ):
            found += files_in(path)
    return found
