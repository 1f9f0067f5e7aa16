import os


def wait_without_spinning() -> None:
    """PyTorch's idle threads spin, which makes small runs several times slower on a busy machine.

    OpenMP reads the variable once, when PyTorch is imported.
    """
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
