"""These functions find out whether torch can use this machine's GPU."""

import warnings

import torch


def gpu_problem() -> str | None:
    """Try a computation on the GPU, and say what is wrong if it fails.

    Returns:
        The cause and the remedy, without a final full stop, or None if the GPU works.
    """
    if torch.version.cuda is None and torch.version.hip is None:
        return f"torch {torch.__version__} is built without CUDA. Install a CUDA build"
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            # is_available() hides the cause, and passes cards that this build has no kernels for.
            torch.ones(1, device="cuda").add(1).item()
        except (RuntimeError, AssertionError) as error:
            cause = str(error).strip().splitlines()[0].rstrip(".")
            return f"{cause}. Update the driver, or install a build of torch that suits the card"
    return None


def has_usable_gpu() -> bool:
    """Return whether torch sees a GPU and can run a computation on it."""
    return torch.cuda.is_available() and not gpu_problem()
